//! A float as Java 8 prints it, on which Sqoop runs. That is not always the shortest text that reads back the same:
//! 3.71E9 as a float is `3.71000013E9`. Equal bytes need the same steps, with the same overflows.

use num_bigint::BigInt;

pub fn float(number: f32) -> String {
    let bits = number.to_bits();
    spell(number.into(), (bits & 0x7f_ffff).into(), (bits >> 23 & 0xff) as i32, 23, 127)
}

pub fn double(number: f64) -> String {
    let bits = number.to_bits();
    spell(number, bits & ((1 << 52) - 1), (bits >> 52 & 0x7ff) as i32, 52, 1023)
}

/// Plain from a thousandth to ten million, and always with a point.
fn spell(number: f64, fraction: u64, biased: i32, width: i32, bias: i32) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let (digits, exponent) = match biased {
        _ if number.is_nan() => return "NaN".into(),
        _ if number.is_infinite() => return format!("{sign}Infinity"),
        _ if number == 0.0 => return format!("{sign}0.0"),
        0 => decimal(fraction, 1 - bias - width),
        _ => decimal(fraction | 1 << width, biased - bias - width),
    };
    let pointed = |digits: &str, whole: usize| {
        let padded = format!("{digits:0<0$}", whole + 1);
        format!("{sign}{}.{}", &padded[..whole], &padded[whole..])
    };
    match exponent {
        0..7 => pointed(&digits, exponent as usize + 1),
        -3..0 => pointed(&("0".repeat(-exponent as usize) + &digits), 1),
        _ => format!("{}E{exponent}", pointed(&digits, 1)),
    }
}

/// The digits of `mantissa` times two to the `power`, and the power of ten of the first.
fn decimal(mantissa: u64, power: i32) -> (String, i32) {
    let (precision, zeros) = (mantissa.ilog2() as i32 + 1, mantissa.trailing_zeros() as i32);
    let (odd, lowest, highest) = (mantissa >> zeros, power + zeros, power + precision - 1);
    if lowest >= 0 && highest < 63 {
        // A whole number that fits a long loses only the digits below a quarter of the way to its neighbour.
        let dropped = (1u64 << (power - 2).max(0)).ilog10();
        let digits = (((odd << lowest) + 10u64.pow(dropped) / 2) / 10u64.pow(dropped)).to_string();
        return (digits.trim_end_matches('0').to_owned(), (digits.len() as u32 + dropped) as i32 - 1);
    }
    // A tangent to the logarithm, so this is right or one too high.
    let leading = mantissa as f64 / 2f64.powi(precision - 1);
    let guess = (leading - 1.5) * 0.289_529_654 + 0.176_091_259 + f64::from(highest) * std::f64::consts::LOG10_2;
    let mut exponent = guess.floor() as i32;

    // The number is rest / unit, and half the way to its nearer neighbour is margin / unit.
    let twos = [lowest, exponent, power - 1 - i32::from(odd == 1)];
    let [rest_twos, unit_twos, margin_twos] = twos.map(|own| (own - twos.into_iter().min().unwrap_or(0)) as u64);
    let [up, down] = [-exponent, exponent].map(|fives| BigInt::from(5).pow(fives.max(0) as u32));
    let (mut rest, unit, mut margin) = ((&up * odd) << rest_twos, &down << unit_twos, &up << margin_twos);
    let ten_units: BigInt = &unit * 10;

    // Java works in an int or a long wherever the first step fits one, and a later step may overflow it.
    let rest_bits = u64::from(odd.ilog2()) + 1 + rest_twos + if exponent < 0 { up.bits() } else { 0 };
    let word = [32, 64].into_iter().find(|&bits| rest_bits.max(ten_units.bits()) < bits);
    let wrapped = |value: BigInt| match word {
        Some(bits) => {
            let half = BigInt::from(1) << (bits - 1);
            ((value + &half) & ((&half << 1) - 1)) - half
        }
        None => value,
    };
    let (mut digits, mut is_first) = (Vec::<u8>::new(), true);
    let rounds_up = loop {
        let digit = u8::try_from(&rest / &unit).expect("the guess is never too low");
        (rest, margin) = (&rest % &unit * 10, wrapped(margin * 10));
        let (reach, overflowed) = (wrapped(&rest + &margin), !is_first && margin <= BigInt::ZERO);
        let may_stay = overflowed || rest < margin;
        let may_rise = overflowed || reach > ten_units || (word.is_none() && reach == ten_units);
        if is_first && digit == 0 && !may_rise {
            exponent -= 1;
        } else {
            digits.push(digit);
        }
        // With an exponent there is always a second digit.
        let must_go_on = std::mem::take(&mut is_first) && !(-3..8).contains(&exponent);
        if (may_stay || may_rise) && !must_go_on {
            let beyond_half = wrapped(&rest * 2 - &ten_units).cmp(&BigInt::ZERO);
            break may_rise && (!may_stay || beyond_half.is_gt() || (beyond_half.is_eq() && digit % 2 == 1));
        }
    };
    if rounds_up {
        let last = digits.iter().rposition(|&digit| digit != 9);
        digits[last.map_or(0, |at| at + 1)..].fill(0);
        digits[last.unwrap_or(0)] += 1;
        exponent += i32::from(last.is_none());
    }
    (digits.into_iter().map(|digit| char::from(b'0' + digit)).collect(), exponent)
}

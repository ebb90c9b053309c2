//! What names and comments say, in English, in Chinese and in pinyin initials.

use std::collections::HashSet;
use std::sync::OnceLock;

/// Words with spaces between them. A Chinese one matches anywhere in a text, and any other only as a whole word.
pub struct Terms(&'static str, OnceLock<(HashSet<&'static str>, Vec<&'static str>)>);

const fn terms(list: &'static str) -> Terms {
    Terms(list, OnceLock::new())
}

pub static MOBILE: Terms = terms(
    "MOBILE MOB MOBI MOBILENO MOBILEPHONE MOBILENUM MOBILENUMBER MOBILETEL MOBNO MBL MSISDN MDN CELLPHONE CELLNO \
     CELLNUMBER HANDPHONE SJH SJHM YDDH SHOUJI SHOUJIHAO SERVNUMBER ACCNBR 手机 手機 移动电话 行動電話",
);
pub static PHONE: Terms =
    terms("PHONE PHONENO PHONENUM PHONENUMBER TELEPHONE TEL TELNO TELNUM TELNUMBER LXDH DHHM DIANHUA 电话 電話");
/// After the word for a phone, these make it something about one, and not its number.
pub static ABOUT_A_PHONE: Terms = terms(
    "TYPE KIND FLAG MODEL BRAND OS VERSION STATUS STATE VERIFIED COUNT CNT FEE AMOUNT PRICE AREA PREFIX COUNTRY REGION \
     CITY CARRIER EXT EXTENSION IMEI ID NAME URL APP TIME DATE TOKEN PASSWORD PWD OTP CAPTCHA 型号 品牌 类型 标志 标识 \
     状态 验证码 归属 区号 系统 版本 串号 时间 日期 密码 费 数量",
);
/// These do so anywhere.
pub static NO_NUMBER: Terms = terms("IS HAS HASH HASHED MD5 MASK MASKED ENCRYPTED 是否 加密 脱敏 密文");
pub static SOMEONE_ELSES: Terms = terms(
    "CONTACT EMERGENCY PAYEE RECEIVER RECIPIENT CONSIGNEE CALLED PEER TO OLD PREV BACKUP ALT OTHER SECOND HOME OFFICE \
     WORK FAX MERCHANT AGENT REFERRER RESERVED 联系人 紧急 对方 收款 收货 收件 被叫 备用 家庭 办公 商户 推荐 预留 原手机",
);

pub static TIME: Terms =
    terms("TIME DATE DATETIME TIMESTAMP TS DT TM JYSJ JYRQ CZSJ DLSJ FSSJ CJSJ SJ RQ 时间 日期 時間");
pub static CREATED: Terms = terms(
    "CREATE CREATED CREATETIME CREATEDATE CREATION CRT CTIME INSERT INSERTED ADD ADDED ADDTIME REG REGISTER REGISTERED \
     OPEN OPENED CJSJ CJRQ LRSJ ZCSJ KHRQ 创建 录入 注册 开户 入库",
);
/// A time that moves, or that is not when the row happened.
pub static NO_BUSINESS_TIME: Terms = terms(
    "UPDATE UPDATED UPDATETIME UPDATEDATE UPD MTIME MODIFY MODIFIED MODIFYTIME MODIFICATION CHANGED LAST LASTUPDATE \
     NEXT ETL SYNC LOAD DELETE DELETED BIRTH BIRTHDAY BIRTHDATE DOB EXPIRE EXPIRES EXPIRY EXPIRATION EXP END VALID \
     DUE EFF EFFECTIVE UNTIL HIRE ZONE XGSJ GXSJ CSRQ YXQ 更新 修改 最后 最近 同步 删除 出生 生日 到期 过期 失效 \
     生效 有效 结束",
);

pub static SECRET: Terms = terms(
    "PASSWORD PASSWD PWD PASSCODE PASSPHRASE SECRET TOKEN PIN CVV CVV2 CVC CVN CVN2 SALT SSN PAN OTP PASSPORT IDCARD \
     IDCARDNO IDNO IDNUMBER IDENTITYCARD IDENTITYNO NATIONALID CERTNO CARDNO CARDNUM CARDNUMBER APIKEY PRIVATEKEY \
     ACCESSKEY SFZ SFZH SFZHM ZJHM YHKH DLMM JYMM ZFMM MIMA 密码 密碼 口令 密钥 私钥 令牌 身份证 身份證 证件号 护照 卡号",
);
pub static ABOUT_A_SECRET: Terms = terms(
    "TYPE FLAG STATUS IS HAS COUNT ERRORS RETRIES TIME DATE EXPIRY LAST4 类型 是否 次数 状态 标志 时间 日期 后四位",
);

pub static TRADE: Terms = terms(
    "TRADE TRANSACTION TRANS TXN TRX ORDER PAYMENT PAY REFUND TRANSFER BILL INVOICE PURCHASE SALE RECHARGE TOPUP \
     WITHDRAW WITHDRAWAL DEPOSIT SETTLEMENT RENTAL BOOKING JY JYLS JYMX JYSJ JYRQ DDXX 交易 订单 訂單 支付 退款 转账 账单 \
     充值 提现 消费 缴费",
);
pub static ACTIVITY: Terms = terms(
    "LOG LOGIN LOGON EVENT VISIT CLICK ACTIVITY OPERATION AUDIT TRACE SESSION SMS MESSAGE NOTIFICATION CALL CDR RZ \
     CZRZ DLRZ CZJL DLJL 日志 日誌 登录 操作 访问 点击 事件 短信 消息 通话",
);
/// These make anything a series of events.
pub static HISTORY: Terms = terms("HISTORY HIST HIS JOURNAL RECORD FLOW LS JL 历史 流水 记录");
pub static PERSON: Terms =
    terms("CUSTOMER CUST CLIENT USER MEMBER SUBSCRIBER PERSON EMPLOYEE STAFF KH KHXX YH YHXX 客户 客戶 用户 会员");
pub static BELONGING: Terms = terms(
    "ACCOUNT ACCT WALLET ADDRESS CARD IDENTITY CONTACT METHOD SETTING ROLE OFFICE ZHXX 账户 地址 银行卡 实名 身份 联系人",
);
pub static BEHAVIOR: Terms = terms(
    "BEHAVIOR BEHAVIOUR RISK DEVICE PREFERENCE HABIT INTEREST SCORE TAG STAT STATISTIC SUMMARY USAGE XW 行为 风险 风控 \
     设备 偏好 评分 标签 统计 画像",
);
pub static AGREEMENT: Terms =
    terms("AGREEMENT AGMT CONTRACT CONSENT MANDATE SUBSCRIPTION AUTHORIZATION SIGN XY QY HT 协议 協議 合同 签约 授权");

/// A link with one of these says who touched the row, and not whose it is.
pub static CLERK: Terms = terms("BY CREATOR MODIFIER UPDATER CREATE UPDATE OPERATOR MANAGER APPROVER AUDITOR");
/// Words of a table's name that tell nothing about it.
pub static FILLER: Terms = terms("T TB TBL TAB INFO MASTER BASE");

/// A name or a comment.
pub struct Phrase {
    /// In upper case, and cut also where camelCase has a capital.
    pub words: Vec<String>,
    /// What a term can equal, with the number of its last word: a word, that without its plural or its digits, or two
    /// words in a row.
    forms: Vec<(usize, String)>,
}

impl Phrase {
    /// Only the start of a long comment says what the thing is.
    const MOST_WORDS: usize = 12;

    pub fn new(text: &str) -> Self {
        let (mut words, mut previous) = (Vec::<String>::new(), ' ');
        for c in text.chars().take(200) {
            let cut = previous.is_ascii() != c.is_ascii() || (previous.is_lowercase() && c.is_uppercase());
            match words.last_mut() {
                _ if !c.is_alphanumeric() => {}
                Some(word) if previous.is_alphanumeric() && !cut => word.push(c.to_ascii_uppercase()),
                _ => words.push(c.to_ascii_uppercase().into()),
            }
            previous = c;
        }
        words.truncate(Self::MOST_WORDS);
        let mut forms = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let bare = singular(word.trim_end_matches(|c: char| c.is_ascii_digit()));
            forms.extend((bare != *word).then_some((at, bare)));
            forms.extend(at.checked_sub(1).map(|before| (at, [words[before].as_str(), word].concat())));
            forms.push((at, word.clone()));
        }
        Self { words, forms }
    }

    /// A comment's first clause. The rest explains, as in "Mobile number, with its country code".
    pub fn of_comment(comment: &str) -> Self {
        Self::new(
            comment.trim().split([',', ';', ':', '(', '\n', '，', '；', '：', '（', '。']).next().unwrap_or_default(),
        )
    }

    /// Where the last of the terms ends, as a word and a byte in it.
    pub fn last(&self, terms: &Terms) -> Option<(usize, usize)> {
        // Most columns have no comment.
        self.forms.first()?;
        let (whole, anywhere) = terms.sorted();
        let find = |(at, form): &(usize, String)| match form.is_ascii() {
            true => whole.contains(form.as_str()).then_some((*at, 0)),
            false if *form != self.words[*at] => None,
            false => anywhere.iter().filter_map(|term| Some((*at, form.rfind(term)? + term.len()))).max(),
        };
        self.forms.iter().rev().find_map(find)
    }

    pub fn has(&self, terms: &Terms) -> bool {
        self.last(terms).is_some()
    }

    /// Whether a word ends with a term, as KHSJHM and USERMOBILE do.
    pub fn has_ending(&self, terms: &Terms) -> bool {
        let ends = |word: &String| (1..word.len().saturating_sub(3)).any(|at| terms.holds(&word[at..]));
        self.words.iter().filter(|word| word.is_ascii() && !word.ends_with("AUTOMOBILE")).any(ends)
    }

    /// The words without fillers or plurals, by which a column may refer to a table.
    pub fn stem(&self) -> Vec<String> {
        let full = |word: &String| match singular(word).as_str() {
            "CUST" => "CUSTOMER".to_owned(),
            "ACCT" => "ACCOUNT".to_owned(),
            "TXN" | "TRX" | "TRAN" => "TRANSACTION".to_owned(),
            other => other.to_owned(),
        };
        self.words.iter().filter(|word| !FILLER.holds(word)).map(full).collect()
    }
}

impl Terms {
    fn sorted(&self) -> &(HashSet<&'static str>, Vec<&'static str>) {
        let all = || self.0.split_whitespace();
        self.1.get_or_init(|| (all().filter(|it| it.is_ascii()).collect(), all().filter(|it| !it.is_ascii()).collect()))
    }

    pub fn holds(&self, word: &str) -> bool {
        self.sorted().0.contains(word)
    }
}

fn singular(word: &str) -> String {
    match word {
        _ if word.len() < 4 || word.ends_with("SS") || word.ends_with("US") => word.to_owned(),
        _ if word.ends_with("SSES") => word[..word.len() - 2].to_owned(),
        _ if word.ends_with("IES") => format!("{}Y", &word[..word.len() - 3]),
        _ => word.strip_suffix('S').unwrap_or(word).to_owned(),
    }
}

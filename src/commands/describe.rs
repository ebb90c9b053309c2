//! The command line's own description, for a shell and for `man`.

use super::output::say;
use super::{Cli, Verdict};
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

fn print(bytes: &[u8]) -> Verdict {
    say(String::from_utf8_lossy(bytes).trim_end());
    Verdict::Good
}

pub fn completions(shell: Shell) -> Verdict {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "orcaferry", &mut script);
    print(&script)
}

/// One page, with a section for each command.
pub fn manual() -> Verdict {
    fn add(command: &clap::Command, above: &str, page: &mut Vec<u8>) -> std::io::Result<()> {
        for own in command.get_subcommands() {
            let (name, man, mut sections) = (format!("{above} {}", own.get_name()), Man::new(own.clone()), Vec::new());
            man.render_description_section(&mut sections)?;
            man.render_options_section(&mut sections)?;
            let sections = String::from_utf8_lossy(&sections).into_owned();
            let lines = sections.lines().filter(|line| !line.starts_with(".SH")).collect::<Vec<_>>().join("\n");
            page.extend(format!(".SH \"{}\"\n{lines}\n", name.to_uppercase()).bytes());
            add(own, &name, page)?;
        }
        Ok(())
    }
    let (command, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    let man = Man::new(command.clone());
    let sections = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
        Man::render_extra_section,
    ];
    let written = sections.iter().try_for_each(|render| render(&man, &mut page));
    written.and_then(|()| add(&command, "orcaferry", &mut page)).expect("memory takes any write");
    print(&page)
}

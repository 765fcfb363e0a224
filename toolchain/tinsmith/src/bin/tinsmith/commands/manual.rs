//! `tinsmith completions` and `tinsmith man`. Both are made from the definitions of the commands.

use clap::builder::PossibleValuesParser;
use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use tinsmith_board::Board;
use tinsmith_target::Target;

use super::{Command, Printout};

#[derive(Args)]
pub struct Arguments {
    /// The shell to write them for
    shell: Shell,
}

pub fn completions(Arguments { shell }: Arguments) -> Printout {
    // The commands themselves take paths as well, so only this copy lists the names.
    let targets: Vec<_> = Target::builtins().into_iter().map(|target| &*target.name.leak()).collect();
    let boards: Vec<_> = Board::builtins().into_iter().map(|board| &*board.name.leak()).collect();
    let mut command = Command::command().mut_subcommands(|command| {
        command.mut_args(|flag| match flag.get_long() {
            Some("target") => flag.value_parser(PossibleValuesParser::new(&targets)),
            Some("board") => flag.value_parser(PossibleValuesParser::new(&boards)),
            _ => flag,
        })
    });
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tinsmith", &mut script);
    Ok(String::from_utf8(script)?)
}

/// One page, with a section for each command.
pub fn man_page() -> Printout {
    let mut command = Command::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    let whole = Man::new(command.clone()).manual("User Commands").date(env!("CARGO_PKG_VERSION"));
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    page.extend_from_slice(include_bytes!("manual/description.roff"));
    whole.render_options_section(&mut page)?;
    let mut page = String::from_utf8(page)?;

    for command in command.get_subcommands() {
        let (part, mut section) = (Man::new(command.clone()), Vec::new());
        part.render_synopsis_section(&mut section)?;
        part.render_description_section(&mut section)?;
        part.render_options_section(&mut section)?;
        page += &format!(".SH \"TINSMITH {}\"\n", command.get_name().to_uppercase());
        let section = String::from_utf8(section)?.replace(".SH SYNOPSIS\n", "");
        page += &section.replace(".SH DESCRIPTION\n", ".PP\n").replace(".SH OPTIONS\n", "").replace("\n.SH ", "\n.SS ");
    }
    Ok(page + include_str!("manual/reference.roff"))
}

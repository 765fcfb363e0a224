//! Programs in C and in Rust that call a library with all of the flags.

use std::fs;

use tinsmith::{Optimize, Package};

use super::{classifier, compile, options_with};
use crate::support::{Workspace, repository, succeeds};

/// Has the bundles `net` and `plain`, and their crates.
fn workspace() -> Workspace {
    let workspace = Workspace::new();
    let plain = options_with(|options| (options.name, options.package) = (Some("plain".into()), vec![Package::Rust]));
    let mut net = plain.clone();
    (net.name, net.optimize, net.feed) = (Some("net".into()), Optimize::Ram, vec!["0".into()]);
    (net.fast_ram, net.max_step) = (Some(2048), Some(8000));
    for options in [plain, net] {
        compile(&classifier(32), "host", &options).unwrap().write(workspace.path(".")).unwrap();
    }
    workspace
}

#[test]
fn a_failed_read_ends_a_run_and_reset_abandons_one() {
    let workspace = workspace();
    fs::copy(repository().join("tests/end_to_end/always_on/caller.c"), workspace.path("caller.c")).unwrap();
    succeeds(workspace.command("cc").args("-Wall -Wextra -Werror caller.c libnet.a libplain.a -o caller".split(' ')));
    succeeds(&mut workspace.command(workspace.path("caller")));
}

const MAIN: &str = "
struct Camera { frame: Vec<i8>, works: bool }

impl net::Feed for Camera {
    fn read_input0(&mut self, first: usize, rows: &mut [i8]) -> bool {
        rows.copy_from_slice(&self.frame[first * net::INPUT0_ROW_ELEMENTS..][..rows.len()]);
        self.works
    }
}

fn main() {
    let mut camera = Camera { frame: (0..net::INPUT0_ELEMENTS).map(|at| (at * at / 7) as i8).collect(), works: true };
    let mut plain = plain::Arena::new();
    plain.input0().copy_from_slice(&camera.frame);
    let right = *plain.run().unwrap().output0();
    let (mut state, mut fast) = (net::State::new(), net::Fast::new());
    {
        let (mut elsewhere, mut reader) = (Box::new(net::Arena::new()), net::Reader(&mut camera));
        assert!(elsewhere.start(&mut state, &mut fast, &mut reader).unwrap().step());
    }
    let (mut arena, mut reader, mut steps) = (net::Arena::new(), net::Reader(&mut camera), 0);
    let mut run = arena.start(&mut state, &mut fast, &mut reader).unwrap();
    while run.step() {
        steps += 1;
    }
    assert!(steps > 10 && *run.finish().unwrap().output0() == right);
    assert_eq!(*arena.run(&mut state, &mut fast, &mut reader).unwrap().output0(), right);
    camera.works = false;
    assert!(arena.run(&mut state, &mut fast, &mut net::Reader(&mut camera)).is_err());
}";

#[test]
fn the_crate_takes_steps_and_survives_a_run_that_is_dropped() {
    let workspace = workspace();
    workspace.write("main.rs", MAIN);
    let compile = |program: &str, rest: &str| {
        succeeds(workspace.command(program).args(format!("--edition=2021 -Dwarnings -L. {rest}").split(' ')))
    };
    for name in ["net", "plain"] {
        compile(
            "clippy-driver",
            &format!("--crate-type=lib --crate-name={name} -lstatic={name} rust/{name}/src/lib.rs"),
        );
    }
    compile("rustc", "--extern=net --extern=plain main.rs");
    succeeds(&mut workspace.command(workspace.path("main")));
}

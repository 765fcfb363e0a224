//! The graph's text form. What parses must print as a text that parses to the same graph.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tinsmith_graph::Graph;

fuzz_target!(|text: &str| {
    if let Ok(graph) = text.parse::<Graph>() {
        let printed = graph.to_string();
        assert_eq!(printed.parse::<Graph>().map(|again| again.to_string()), Ok(printed));
    }
});

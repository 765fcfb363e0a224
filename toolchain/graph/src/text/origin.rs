//! Reads an origin back from the text that shows it.

use crate::origin::Segment;
use crate::{Location, ModelNode, Origin};

/// What does not spell a node exactly becomes a label, so any text is printed again as it was.
pub(super) fn parse(text: &str) -> Origin {
    let segment = |text: &str| {
        let exact = node(text).map(Segment::Node).filter(|node| node.to_string() == text);
        exact.unwrap_or_else(|| Segment::Label(text.into()))
    };
    if text.is_empty() { Origin::default() } else { Origin(text.split(Origin::SEPARATOR).map(segment).collect()) }
}

fn node(text: &str) -> Option<ModelNode> {
    let (location, operator) = text.strip_suffix(')')?.split_once(" (")?;
    let number = |word: &str| word.trim_end_matches(',').parse().ok();
    let location = match Vec::from_iter(location.split(' '))[..] {
        ["node", index] => Location::Index { subgraph: None, index: number(index)? },
        ["node", index, "of", "subgraph", subgraph] => {
            Location::Index { subgraph: Some(number(subgraph)?), index: number(index)? }
        }
        ["line", line, "column", column] => Location::Text { line: number(line)?, column: number(column)? },
        _ => return None,
    };
    Some(ModelNode::new(location, operator))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn any_text_is_printed_as_it_was() {
        for (text, number) in [
            ("node 2 of subgraph 1 (ADD)", Some(("node", 2))),
            ("node 3 (If) > node 0 (MatMul)", Some(("node", 3))),
            ("line 2, column 6 (stablehlo.add)", Some(("line", 2))),
            ("node 03 (ADD)", None),
            ("--carry 0=1 > ", None),
            ("", None),
        ] {
            assert_eq!((parse(text).to_string().as_str(), parse(text).number()), (text, number));
        }
        assert!(parse("node 9 (SUB)") < parse("node 10 (ADD)"));
    }
}

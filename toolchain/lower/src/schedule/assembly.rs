//! Schedules lines of scalar Thumb assembly, which neither branch nor use the flags.

use super::list::{Place, Registers, Task};
use super::timing::{Bank, Operation, Scheduler};

/// Each instruction's operation, by the start of its name. Any other is simple.
const OPERATIONS: [(Operation, &[&str]); 4] = [
    (Operation::Load, &["ldr"]),
    (Operation::Store, &["str"]),
    (Operation::Multiply, &["mul", "mla", "smu", "smla"]),
    (Operation::Narrow, &["sxt", "sbfx"]),
];

impl Scheduler {
    pub fn lines(&self, lines: &[String]) -> Vec<String> {
        let mut names = Vec::new();
        let tasks = Vec::from_iter(lines.iter().map(|line| task(line, &mut names)));
        self.order(&tasks, Registers::Allocated).into_iter().map(|index| lines[index].clone()).collect()
    }
}

/// `names` numbers the registers, and grows as they are met.
fn task<'a>(line: &'a str, names: &mut Vec<&'a str>) -> Task {
    let (name, operands) = line.split_once(' ').expect("an instruction has operands");
    let row = OPERATIONS.iter().find(|row| row.1.iter().any(|start| name.starts_with(start)));
    let operation = row.map_or(Operation::Simple, |row| row.0);
    let mut place = |word: &'a str| {
        let number = names.iter().position(|&known| known == word).unwrap_or(names.len());
        names.extend(Some(word).filter(|_| number == names.len()));
        Place::Register(Bank::Scalar, number)
    };
    let is_register =
        |word: &&str| word.starts_with('$') || *word == "lr" || word.trim_matches(char::is_numeric) == "r";
    let mut reads = Vec::from_iter(operands.split([',', ' ', '[', ']']).filter(is_register).map(&mut place));
    let post_increment = operands.contains("], #").then(|| reads[1]);
    let result = if operation == Operation::Store { Place::Memory } else { reads.remove(0) };
    reads.extend((operation == Operation::Load).then_some(Place::Memory));
    Task { operation, bank: Bank::Scalar, reads, writes: [result].into_iter().chain(post_increment).collect() }
}

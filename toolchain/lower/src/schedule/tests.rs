use rand::{RngExt, SeedableRng};
use tinsmith_target::Pipeline;

use super::Scheduler;
use super::list::{Place, Registers, Task};
use super::timing::{Bank, Operation};

#[test]
fn tasks_that_share_a_written_place_keep_their_order() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let operations = [Operation::Free, Operation::Simple, Operation::Narrow, Operation::Multiply, Operation::Load];
    for scheduler in Pipeline::ALL.into_iter().filter_map(Scheduler::new).flat_map(|each| [each; 20]) {
        let mut task = |_| {
            let (operation, bank) =
                (operations[random.random_range(0..5)], [Bank::Scalar, Bank::Vector][random.random_range(0..2)]);
            let mut places =
                |count| Vec::from_iter((0..count).map(|_| Place::Register(bank, random.random_range(0..12))));
            Task { operation, bank, reads: places(2), writes: places(1) }
        };
        let tasks = Vec::from_iter((0..60).map(&mut task));
        for registers in [Registers::Allocated, Registers::Virtual] {
            let order = scheduler.order(&tasks, registers);
            assert!(order.len() == tasks.len() && (0..tasks.len()).all(|task| order.contains(&task)));
            for (position, &first) in order.iter().enumerate() {
                let writes_for = |a: usize, b: usize| {
                    tasks[b].reads.iter().chain(&tasks[b].writes).any(|at| tasks[a].writes.contains(at))
                };
                let mut passed = order[position..].iter().filter(|&&later| later < first);
                assert!(!passed.any(|&later| writes_for(first, later) || writes_for(later, first)));
            }
        }
    }
}

#[test]
fn a_load_fills_the_wait_for_another_but_passes_no_store() {
    let schedule = |listing: &str| {
        let lines = Vec::from_iter(listing.split("; ").map(str::to_owned));
        Scheduler::new(Pipeline::CortexM7).unwrap().lines(&lines).join("; ")
    };
    assert_eq!(
        schedule("ldr $1, [$0], #4; mul $2, $1, $1; ldr $3, [$0], #4; mul $4, $3, $3"),
        "ldr $1, [$0], #4; ldr $3, [$0], #4; mul $2, $1, $1; mul $4, $3, $3"
    );
    let with_store = "ldr r1, [r0]; mul r2, r1, r1; str r2, [r5]; ldr r3, [r0, #4]";
    assert_eq!(schedule(with_store), with_store);
}

//! When each register's value is ready.

/// A register's place on a scoreboard. Each instruction set numbers its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

pub type Cycle = i64;

#[derive(Clone)]
pub struct Scoreboard([Cycle; Self::REGISTERS]);

impl Default for Scoreboard {
    fn default() -> Self {
        Self([0; Self::REGISTERS])
    }
}

impl Scoreboard {
    const REGISTERS: usize = 80;

    /// The cycle in which the last of these is ready.
    pub fn latest(&self, registers: &[Register]) -> Cycle {
        registers.iter().map(|register| self.0[usize::from(register.0)]).max().unwrap_or(0)
    }

    pub fn mark(&mut self, registers: &[Register], ready: Cycle) {
        registers.iter().for_each(|register| self.0[usize::from(register.0)] = ready);
    }
}

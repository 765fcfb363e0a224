//! A table of a project file may list several targets, and so stands for several builds.

use crate::workflow::Settings;

/// The settings of one build for each target. There is at least one build, and they differ only in the target.
#[derive(Clone)]
pub struct PerTarget(Vec<Settings>);

impl PerTarget {
    /// With no targets, there is one build with the settings as they are.
    pub fn new(settings: Settings, targets: Vec<String>) -> Self {
        if targets.is_empty() {
            return Self::single(settings);
        }
        Self(targets.into_iter().map(|target| Settings { target: Some(target), ..settings.clone() }).collect())
    }

    pub fn single(settings: Settings) -> Self {
        Self(vec![settings])
    }

    /// Applies [`Settings::or`] to each build. The side that decides the target also decides how many builds there are.
    pub fn or(&self, defaults: &Self) -> Self {
        if self.first().has_destination() {
            Self(self.0.iter().map(|given| given.or(defaults.first())).collect())
        } else {
            Self(defaults.0.iter().map(|defaults| self.first().or(defaults)).collect())
        }
    }

    pub fn first(&self) -> &Settings {
        &self.0[0]
    }

    pub fn into_builds(self) -> Vec<Settings> {
        self.0
    }
}

//! For each pattern: spellings that must match, and near misses that must not. Either way the outputs must stay.

mod attention;
mod exporters;
mod normalize;
mod prelu;
mod recurrent;
mod softmax;
mod support;
mod upsample;

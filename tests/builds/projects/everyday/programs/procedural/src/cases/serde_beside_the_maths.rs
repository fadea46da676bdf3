use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Gain {
    #[serde(rename = "k")]
    factor: u64,
}

#[derive(Serialize, Deserialize)]
struct Config {
    title: String,
    gains: Vec<Gain>,
}

impl Config {
    const DEFAULT_GAIN: Gain = Gain { factor: 12 };
}

fn value(i: u32) -> u64 {
    Config::DEFAULT_GAIN.factor * u64::from(i)
}

//! Random programs. The seed is fixed; set `PROPTEST_RNG_SEED` and `PROPTEST_CASES` to look further.

mod http;
mod model;
mod ordering;
mod sockets;
mod two_runtimes;

use proptest::test_runner::{Config, RngSeed};

fn config(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        (config.rng_seed, config.cases) = (RngSeed::Fixed(1), cases);
    }
    config
}

//! Which faults strike, and in what order.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Fault {
    Terminate,
    Scale,
    HangAndScale,
    TooManyRequests,
    LostShards,
    CutOffReplies,
    RestartSearch,
    AddPartitions,
    AbortedInput,
    SwapAlias,
    SlowNetwork,
    RegistryOutage,
    LossyNetwork,
    Kill,
    Freeze,
    KillLeader,
    KillGroupCoordinator,
    KillTransactionCoordinator,
    TooFewReplicas,
    Outage,
}

use Fault::*;

/// After these not even at-least-once delivery may repeat a record.
const GENTLE: [Fault; 12] = [
    Terminate,
    Scale,
    HangAndScale,
    TooManyRequests,
    LostShards,
    CutOffReplies,
    RestartSearch,
    AddPartitions,
    AbortedInput,
    SwapAlias,
    SlowNetwork,
    RegistryOutage,
];
const HARSH: [Fault; 8] = [
    LossyNetwork,
    Kill,
    Freeze,
    KillLeader,
    KillGroupCoordinator,
    KillTransactionCoordinator,
    TooFewReplicas,
    Outage,
];
/// Each waits for a server to start. The short schedule keeps `KillLeader` to stand for them.
const SLOW: [Fault; 4] =
    [RestartSearch, KillGroupCoordinator, KillTransactionCoordinator, TooFewReplicas];

/// Records a second that twelve workers of an unoptimised build keep up with on two cores.
const SHORT_RATE: u64 = 400;

pub struct Schedule {
    pub gentle: Vec<Fault>,
    pub harsh: Vec<Fault>,
    pub per_second: u64,
    pub least_records: u64,
}

impl Schedule {
    pub fn full(rng: &mut Rng) -> Self {
        Self {
            gentle: shuffled(rng, GENTLE.repeat(2)),
            harsh: shuffled(rng, HARSH.repeat(2)),
            per_second: 1_600,
            least_records: 1_000_000,
        }
    }

    pub fn only(faults: &[Fault]) -> Self {
        let (gentle, harsh) = faults.iter().partition(|fault| GENTLE.contains(fault));
        Self { gentle, harsh, per_second: SHORT_RATE, least_records: 0 }
    }

    pub fn short(rng: &mut Rng) -> Self {
        let quick = |faults: &[Fault]| {
            faults.iter().copied().filter(|fault| !SLOW.contains(fault)).collect()
        };
        Self {
            gentle: shuffled(rng, quick(&GENTLE)),
            harsh: shuffled(rng, quick(&HARSH)),
            per_second: SHORT_RATE,
            least_records: 0,
        }
    }
}

fn shuffled(rng: &mut Rng, mut faults: Vec<Fault>) -> Vec<Fault> {
    rng.shuffle(&mut faults);
    faults
}

//! What real timing decides by chance, and the virtual clock lets a program decide.

/// A point at which a run on the virtual clock could go more than one way.
///
/// [`Builder::chooser`](crate::Builder::chooser) answers it with a number below
/// [`options`](Choice::options). Option 0 is always what the virtual clock does unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Choice {
    /// The loop is about to read the clock while a timer is set. With 1, a millisecond passes first.
    Millisecond,
    /// The poll phase could finish one of these pool jobs, numbered from the oldest.
    #[non_exhaustive]
    Job {
        /// How many jobs could finish next.
        jobs: usize,
        /// Whether there is one more option, the last: the rest are still running in this phase.
        may_wait: bool,
    },
    /// Asked before [`Job`](Choice::Job), which offers only the oldest jobs, as many as the loop's
    /// pool has threads. Later jobs are running too if some have threads of their own, as on a
    /// [`ThreadPool`](crate::ThreadPool). With any answer but 0, that one of the later jobs finishes.
    #[non_exhaustive]
    LaterJob {
        /// How many later jobs could finish next.
        jobs: usize,
    },
    /// Asked before [`Job`](Choice::Job), when none of the loop's timers could come before the jobs,
    /// but tokio or a [hook](crate::observe::before_jump) might. With 1, they are all still running.
    SlowJobs,
    /// The loop sleeps until a timer while pool jobs are running. With any answer but 0, a job
    /// finishes that many milliseconds before the sleep would end.
    #[non_exhaustive]
    Sleep {
        /// The length of the sleep.
        millis: usize,
    },
}

impl Choice {
    /// How many answers there are: two or more.
    pub fn options(self) -> usize {
        match self {
            Choice::Millisecond | Choice::SlowJobs => 2,
            Choice::Job { jobs, may_wait } => jobs + usize::from(may_wait),
            Choice::LaterJob { jobs } => 1 + jobs,
            Choice::Sleep { millis } => millis,
        }
    }
}

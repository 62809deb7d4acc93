//! Detects that a nested call of the same function exhausted a limit.
//!
//! Each such give-up gets a sequence number and a record in a thread-local log. An attempt reads the count before and
//! after it runs, and searches the records only if the count has changed.

/// Returns the function's name with its type arguments, which identifies it uniquely.
pub type FunctionId = fn() -> &'static str;

/// What a call knows about nested calls of its own function.
#[derive(Clone, Copy)]
pub(crate) enum Recursion {
    /// Only the attribute knows the retried function, so the other APIs do not detect recursion.
    Untracked,
    Tracked(FunctionId),
    /// During the latest attempt.
    NestedCallGaveUp(FunctionId),
}

impl Recursion {
    #[inline]
    pub fn new(function: Option<FunctionId>) -> Self {
        function.map_or(Self::Untracked, Self::Tracked)
    }

    #[inline]
    pub fn function(self) -> Option<FunctionId> {
        match self {
            Self::Untracked => None,
            Self::Tracked(function) | Self::NestedCallGaveUp(function) => Some(function),
        }
    }
}

/// The number of distinct functions that can give up during one attempt before the oldest record is evicted.
const MAX_RECORDS: usize = if cfg!(feature = "std") { 32 } else { 4 };

#[cfg(feature = "std")]
type U32Cell = core::cell::Cell<u32>;

/// Without thread-local storage the log is a `static`. It uses only atomic load and store, which every target has.
#[cfg(not(feature = "std"))]
struct U32Cell(core::sync::atomic::AtomicU32);

#[cfg(not(feature = "std"))]
impl U32Cell {
    const fn new(value: u32) -> Self {
        Self(core::sync::atomic::AtomicU32::new(value))
    }

    fn get(&self) -> u32 {
        self.0.load(core::sync::atomic::Ordering::Relaxed)
    }

    fn set(&self, value: u32) {
        self.0.store(value, core::sync::atomic::Ordering::Relaxed);
    }
}

struct GiveUpLog {
    count: U32Cell,
    records: [GiveUpRecord; MAX_RECORDS],
}

struct GiveUpRecord {
    function_hash: U32Cell,
    /// The value of `count` at the function's latest give-up.
    sequence_number: U32Cell,
}

impl GiveUpLog {
    const fn new() -> Self {
        let records = [const {
            GiveUpRecord { function_hash: U32Cell::new(0), sequence_number: U32Cell::new(0) }
        }; MAX_RECORDS];
        Self { count: U32Cell::new(0), records }
    }

    #[inline]
    fn with<T>(access: impl FnOnce(&Self) -> T) -> T {
        #[cfg(feature = "std")]
        {
            thread_local!(static GIVE_UP_LOG: GiveUpLog = const { GiveUpLog::new() });
            GIVE_UP_LOG.with(access)
        }
        #[cfg(not(feature = "std"))]
        {
            static GIVE_UP_LOG: GiveUpLog = GiveUpLog::new();
            access(&GIVE_UP_LOG)
        }
    }

    /// Returns the record for `function_hash`, or the oldest record if there is none.
    fn find_record(&self, function_hash: u32) -> &GiveUpRecord {
        let mut oldest = &self.records[0];
        for record in &self.records {
            if record.function_hash.get() == function_hash {
                return record;
            } else if self.compute_age(record) > self.compute_age(oldest) {
                oldest = record;
            }
        }
        oldest
    }

    fn compute_age(&self, record: &GiveUpRecord) -> u32 {
        self.count.get().wrapping_sub(record.sequence_number.get())
    }
}

#[inline]
pub(crate) fn get_give_up_count() -> u32 {
    GiveUpLog::with(|log| log.count.get())
}

pub(crate) fn record_give_up(function: FunctionId) {
    let function_hash = hash_function_name(function);
    GiveUpLog::with(|log| {
        let (record, sequence_number) =
            (log.find_record(function_hash), get_give_up_count().wrapping_add(1));
        record.function_hash.set(function_hash);
        record.sequence_number.set(sequence_number);
        log.count.set(sequence_number);
    });
}

/// Removes the record of a call whose `fallback` returned a success.
pub(crate) fn clear_give_up(function: FunctionId) {
    let function_hash = hash_function_name(function);
    GiveUpLog::with(|log| {
        let record = log.find_record(function_hash);
        if record.function_hash.get() == function_hash {
            record.function_hash.set(0);
        }
    });
}

#[cold]
pub(crate) fn has_given_up_since(function: FunctionId, start_count: u32) -> bool {
    let function_hash = hash_function_name(function);
    GiveUpLog::with(|log| {
        let record = log.find_record(function_hash);
        record.function_hash.get() == function_hash
            && log.compute_age(record) < get_give_up_count().wrapping_sub(start_count)
    })
}

/// Hashes the name with FNV-1a. Its address is unsuitable, since it can differ between two copies of a function.
fn hash_function_name(function: FunctionId) -> u32 {
    function()
        .bytes()
        .fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

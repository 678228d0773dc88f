//! One B-tree with its lock: the records that start in one stretch of addresses.

use super::node::is_vacant;
use super::tree::{Cursor, Tree};
use super::version::CounterValue;
use crate::local;
use crate::lockfree::{BiasedGuard, BiasedLock, NO_OWNER, Published};
use crate::sys::{ForkLock, SpinLock, Zeroed, arch, barrier};

/// It has its cache lines to itself, so that threads at work in different shards do not meet.
#[repr(C, align(64))]
pub struct Shard {
    lock: BiasedLock,
    /// The shard that was first written before this one.
    older: Published<Shard>,
    tree: Tree,
}

const _: () = assert!(size_of::<Shard>() == 4 * arch::CACHE_LINE);

// SAFETY: it is made of atomics, and zero means unlocked, empty and unlinked.
unsafe impl Zeroed for Shard {}

/// All shards that were ever written form a list, for `fork` to lock.
static NEWEST: Published<Shard> = Published::new();
/// Guards that list, and who owns each shard's lock.
static SHARD_LIST: SpinLock<()> = SpinLock::new(());

pub fn shard_list_lock() -> ForkLock<'static> {
    SHARD_LIST.for_fork()
}

fn all_locks() -> impl Iterator<Item = &'static BiasedLock> {
    std::iter::successors(NEWEST.get(), |shard| shard.older.get()).map(|shard| &shard.lock)
}

pub fn fork_locks() -> impl Iterator<Item = ForkLock<'static>> {
    all_locks().map(|lock| ForkLock::new(&lock.sequence))
}

/// An owner ignores [`fork_locks`], so this comes first. The caller holds the [`shard_list_lock`].
pub fn suspend_owners() {
    all_locks().for_each(BiasedLock::suspend);
    barrier::heavy_barrier();
    all_locks().for_each(BiasedLock::wait_for_owner);
}

pub fn resume_owners(is_in_child: bool) {
    if is_in_child {
        all_locks().for_each(BiasedLock::forget_owner_at_work);
    }
    all_locks().for_each(BiasedLock::resume);
}

/// A later thread may get the same number, and with it the locks of one that has ended.
#[inline(always)]
fn this_thread() -> usize {
    std::ptr::from_ref(arch::local()) as usize
}

pub type Locked = (BiasedGuard<'static>, &'static Tree);

/// What a reader finds before a key.
#[derive(Clone, Copy)]
pub struct Floor {
    pub entry: Option<(u32, u64)>,
    /// The entry has been removed. All records before it end before its key.
    pub is_vacant: bool,
    /// Stays true until that changes.
    pub reading: CounterValue,
}

impl Shard {
    /// `None` only in a signal handler that has interrupted this shard's writer.
    #[inline(always)]
    pub fn floor(&'static self, key: u32) -> Option<Floor> {
        local::retry(
            #[inline(always)]
            || self.try_floor(key),
        )
    }

    /// `None` if a writer is at work.
    #[inline(always)]
    pub fn try_floor(&'static self, key: u32) -> Option<Floor> {
        let sequence = &self.lock.sequence;
        let version = sequence.begin_read();
        let cursor = self.tree.seek(key);
        let reading = CounterValue::of(cursor.map_or(sequence.version(), Cursor::version));
        let entry = cursor.and_then(Cursor::floor);
        let floor = Floor { entry, is_vacant: entry.is_some_and(|(_, value)| is_vacant(value)), reading };
        sequence.has_read_whole(version).then_some(floor)
    }

    #[inline(always)]
    pub fn write(&'static self) -> Locked {
        loop {
            match self.lock.lock(this_thread()) {
                Some(guard) => return (guard, &self.tree),
                None => self.claim(),
            }
        }
    }

    /// `None` unless this thread is the only one that has ever written here.
    #[inline(always)]
    pub fn write_as_owner(&'static self) -> Option<Locked> {
        Some((self.lock.lock_as_owner(this_thread())?, &self.tree))
    }

    /// It grows with every write.
    #[inline(always)]
    pub fn version(&self) -> &std::sync::atomic::AtomicU64 {
        self.lock.sequence.version()
    }

    /// Without the lock, this is only a guess.
    #[inline(always)]
    pub fn has_just_written(&self, key: u32) -> bool {
        self.tree.at_hand(key).and_then(Cursor::floor).is_some_and(|(own, _)| own == key)
    }

    /// Stays true until the first write.
    #[inline(always)]
    pub fn never_written(&'static self) -> CounterValue {
        CounterValue::at_start(self.lock.sequence.version())
    }

    #[inline(always)]
    pub fn is_used(&self) -> bool {
        self.lock.is_claimed()
    }

    #[cold]
    fn claim(&'static self) {
        SHARD_LIST.with(|()| {
            if self.is_used() {
                return self.lock.claim(this_thread());
            }
            NEWEST.get().into_iter().for_each(|older| self.older.set(older));
            NEWEST.set(self);
            self.lock.claim(if barrier::is_available() { this_thread() } else { NO_OWNER });
        });
    }
}

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use fastrand::Rng;

use super::{ADDRESS_LIMIT, AddressMap, CachedVersion, ClearRange, DESCRIPTION_LIMIT, Record, TIERS};

/// The rules of the module's documentation, on plain maps.
#[derive(Default)]
struct Model([BTreeMap<usize, Record>; 3]);

impl Model {
    fn insert(&mut self, record: Record) {
        let tier = TIERS.iter().position(|tier| record.bytes <= tier.max_bytes).unwrap();
        for finer in &mut self.0[..=tier] {
            finer.extract_if(record.span(), |_, _| true).for_each(drop);
        }
        if let Some(overlapped) = Self::containing(&self.0[tier], record.base) {
            self.0[tier].remove(&overlapped.base);
        }
        self.0[tier].insert(record.base, record);
    }

    fn containing(tier: &BTreeMap<usize, Record>, address: usize) -> Option<Record> {
        tier.range(..=address).next_back().map(|(_, &record)| record).filter(|record| record.span().contains(&address))
    }

    fn find(&self, address: usize) -> Option<Record> {
        self.0.iter().find_map(|tier| Self::containing(tier, address))
    }

    fn remove(&mut self, base: usize) -> Option<Record> {
        self.0.iter_mut().find_map(|tier| tier.remove(&base))
    }

    fn drain(&mut self, range: Range<usize>) -> Vec<Record> {
        let from_tier = |tier: &mut BTreeMap<usize, Record>| -> Vec<_> {
            let starts: Vec<_> = tier.range(range.clone()).rev().map(|(&base, _)| base).collect();
            starts.iter().filter_map(|base| tier.remove(base)).collect()
        };
        self.0.iter_mut().flat_map(from_tier).collect()
    }
}

/// Random operations in `window`, first mostly adding records and then mostly removing them.
fn compare_with_model(map: &'static AddressMap, seed: u64, window: Range<usize>, max_size_bits: u32) {
    const STEPS: usize = 60_000;
    crate::sys::barrier::prepare();
    let (mut random, mut model, mut bases) = (Rng::with_seed(seed), Model::default(), vec![window.start]);
    let (mut kept, mut reused) = (<[(usize, Option<Record>, CachedVersion); 16]>::default(), 0);
    let (mut gone, mut refilled) = ([None::<Record>; 4], 0);
    let clear = ClearRange::default();
    for step in 0..STEPS {
        let address = random.usize(window.clone());
        let known = random.usize(..bases.len());
        match random.u32(..100) {
            roll if roll < if step < STEPS / 2 { 60 } else { 10 } => {
                let bits = random.u32(..=max_size_bits).min(random.u32(..=max_size_bits));
                // Like an allocator, it often hands out a recent address again.
                let (base, bytes) = match gone[random.usize(..gone.len())].take().filter(|_| random.bool()) {
                    Some(old) => (old.base, random.usize(old.bytes / 2..=old.bytes + 1)),
                    None => (address, random.usize(..=1 << bits)),
                };
                let record = Record::new(base, bytes, random.u32(..DESCRIPTION_LIMIT));
                let is_quick = random.bool()
                    && (map.insert_large_again(record, &clear).is_some()
                        || !record.may_have_pieces() && map.insert_quickly(record));
                refilled += usize::from(is_quick);
                assert!(is_quick || map.insert(record));
                model.insert(record);
                bases.push(base);
            }
            ..90 => {
                let base = if bases.len() > 1 { bases.swap_remove(known) } else { address };
                let large = clear.starts_at(base).then(|| map.remove_large_recent(&clear, |_| true)).flatten();
                let removed =
                    large.or_else(|| map.remove_quickly(base, |_| true)).or_else(|| map.remove(base, |_| true));
                assert_eq!(removed, model.remove(base), "seed {seed}, step {step}");
                gone[step % gone.len()] = removed;
            }
            90..99 => {
                if let Some(old) = model.find(bases[known]) {
                    let new = Record { description: random.u32(..DESCRIPTION_LIMIT), watched: random.bool(), ..old };
                    assert_eq!(map.update(old, |_| Some(new)), Some(()));
                    *model.0.iter_mut().find_map(|tier| tier.get_mut(&old.base).filter(|it| **it == old)).unwrap() =
                        new;
                }
            }
            _ => {
                let (range, mut drained) = (address..address + random.usize(..4 << max_size_bits), Vec::new());
                map.drain(range.clone(), |record| drained.push(record));
                assert_eq!(drained, model.drain(range), "seed {seed}, step {step}");
            }
        }
        let span = model.find(bases[random.usize(..bases.len())]).map_or(address..address + 1, |record| record.span());
        for probe in [address, span.start - 1, span.start, span.end - 1, span.end] {
            assert_eq!(map.find(probe), model.find(probe), "seed {seed}, step {step}");
            let has_any = model.0.iter().any(|tier| tier.range(probe..probe + 40).next().is_some());
            assert!(!has_any || map.may_have_any_in(probe..probe + 40), "seed {seed}, step {step}");
        }
        for (address, answer, _) in kept.iter().filter(|(.., version)| map.holds(version)) {
            assert_eq!(*answer, model.find(*address), "seed {seed}, step {step}");
            reused += 1;
        }
        let (probe, place) = (random.usize(span), &mut kept[step % 16]);
        let stamped =
            map.find_nearby(probe).map(|(record, version)| (record, Some(version))).or(map.find_versioned(probe));
        assert_eq!(stamped.map(|(record, _)| record), model.find(probe), "seed {seed}, step {step}");
        if let Some((record, Some(version))) = stamped {
            (place.0, place.1) = (probe, Some(record));
            place.2.set(version);
        }
    }
    assert!(reused > STEPS, "versions hardly ever held");
    assert!(refilled > 0, "no vacancy was ever filled");
    let mut rest = Vec::new();
    map.drain(0..usize::MAX, |record| rest.push(record));
    assert_eq!(rest, model.drain(0..usize::MAX));
}

#[test]
fn deep_trees_agree_with_the_model() {
    static MAP: AddressMap = AddressMap::new();
    compare_with_model(&MAP, 1, 0x1_0000..0x2_0000, 1);
    compare_with_model(&MAP, 2, 0x1_8000..0x3_8000, 4);
}

#[test]
fn tiers_and_their_borders_agree_with_the_model() {
    static MAP: AddressMap = AddressMap::new();
    let border = 1 << 32;
    compare_with_model(&MAP, 3, border - (1 << 20)..border + (1 << 20), 13);
    compare_with_model(&MAP, 4, border - (1 << 25)..border + (1 << 25), 22);
}

#[test]
fn the_extremes_are_found_or_refused() {
    static MAP: AddressMap = AddressMap::new();
    let huge = Record::new((5 << 32) - 1, (1 << 40) - 1, 7);
    let last = Record::new(ADDRESS_LIMIT - 8, 8, 9);
    assert!(MAP.insert(huge) && MAP.insert(last));
    assert_eq!(
        [huge.base, huge.span().end - 1, huge.span().end].map(|at| MAP.find(at)),
        [Some(huge), Some(huge), None]
    );
    assert_eq!([ADDRESS_LIMIT - 1, ADDRESS_LIMIT, usize::MAX].map(|at| MAP.find(at)), [Some(last), None, None]);
    for (base, bytes) in [(0, 8), (8, 1 << 40), (ADDRESS_LIMIT - 4, 8), (usize::MAX, 0), (8, usize::MAX)] {
        assert!(!MAP.insert(Record::new(base, bytes, 1)), "{base:#x}, {bytes} bytes");
    }
}

#[test]
fn a_stamp_ends_when_a_piece_hides_the_address() {
    static MAP: AddressMap = AddressMap::new();
    let address = 0x100_0010;
    MAP.insert(Record::new(0x80_0000, 1 << 24, 1));
    // In the same stretch, first without a tree and then with one; from the stretch before; from the tier between.
    for (base, bytes) in [(address, 8), (address, 8), (address - 32, 64), (address - 8192, 16384)] {
        let kept = CachedVersion::default();
        kept.set(MAP.find_versioned(address).unwrap().1.unwrap());
        assert!(MAP.holds(&kept));
        MAP.insert(Record::new(base, bytes, 2));
        assert!(!MAP.holds(&kept), "{base:#x}, {bytes} bytes");
        MAP.remove(base, |_| true);
    }
}

#[test]
fn a_record_from_the_stretch_before_takes_a_vacant_place() {
    static MAP: AddressMap = AddressMap::new();
    crate::sys::barrier::prepare();
    let (small, crossing) = (Record::new(0x10_0010, 8, 1), Record::new(0x10_0000 - 32, 64, 2));
    assert!(MAP.insert(small) && MAP.remove(small.base, |_| true).is_some() && MAP.insert(crossing));
    assert_eq!(MAP.find(small.base), Some(crossing));
    assert!(!MAP.insert_quickly(small) && MAP.insert(small));
    assert_eq!([crossing.base, small.base].map(|at| MAP.find(at)), [None, Some(small)]);
}

#[test]
fn stamps_can_be_ended_for_good() {
    static MAP: AddressMap = AddressMap::new();
    MAP.insert(Record::new(0x1000, 8, 1));
    let version = || {
        let kept = CachedVersion::default();
        kept.set(MAP.find_nearby(0x1000).unwrap().1);
        kept
    };
    let old = version();
    assert!(MAP.holds(&old));
    MAP.invalidate_versions();
    assert!(!MAP.holds(&old) && !MAP.holds(&version()));
}

/// All in one shard: two threads insert, a third removes their blocks, and a fourth reads the blocks between those.
#[test]
fn readers_never_see_a_change_in_progress() {
    static MAP: AddressMap = AddressMap::new();
    const BLOCKS: usize = 1300;
    crate::sys::barrier::prepare();
    let block =
        |index: usize, lane: usize| Record::new(0x1_0000 + index * 48 + lane * 16, 16, (index * 3 + lane) as u32);
    (0..BLOCKS).step_by(50).for_each(|index| assert!(MAP.insert(block(index, 0))));
    let (is_done, (sender, receiver)) = (AtomicBool::new(false), mpsc::channel());
    thread::scope(|scope| {
        for lane in [1, 2] {
            let sender = sender.clone();
            scope.spawn(move || {
                for _ in 0..20 {
                    let batch: Vec<_> = (0..BLOCKS).map(|index| block(index, lane)).collect();
                    batch.iter().for_each(|&record| assert!(MAP.insert(record)));
                    let (reply, removed) = mpsc::channel();
                    sender.send((batch, reply)).unwrap();
                    removed.recv().unwrap()
                }
            });
        }
        drop(sender);
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                (0..BLOCKS)
                    .step_by(50)
                    .for_each(|index| assert_eq!(MAP.find(block(index, 0).base + 15), Some(block(index, 0))));
            }
        });
        let mut wrong = 0;
        for (batch, reply) in receiver {
            wrong += batch.iter().filter(|&&record| MAP.remove(record.base, |_| true) != Some(record)).count();
            reply.send(()).unwrap();
        }
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(wrong, 0);
    });
}

#[test]
fn a_small_record_ends_the_quick_ways_of_the_large_one_around_it() {
    static MAP: AddressMap = AddressMap::new();
    crate::sys::barrier::prepare();
    let (large, piece, clear) =
        (Record::new(0x10_0100, 100_000, 1), Record::new(0x10_9000, 8, 2), ClearRange::default());
    assert!(MAP.insert(piece) && MAP.insert(large) && MAP.remove(large.base, |_| true) == Some(large));
    assert_eq!(MAP.insert_large_again(large, &clear), Some(()));
    assert_eq!(MAP.remove_large_recent(&clear, |_| true), Some(large));
    assert!(MAP.insert(piece));
    assert_eq!(MAP.insert_large_again(large, &clear), None);
    assert!(MAP.remove(piece.base, |_| true).is_some() && MAP.insert_large_again(large, &clear).is_some());
    assert!(MAP.insert(piece));
    assert_eq!(MAP.remove_large_recent(&clear, |_| true), None);
}

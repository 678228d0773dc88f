use crate::testing::*;
use crate::*;
use proptest::prelude::*;
use typeart_report::Check;

fn times(faults: &[Fault], check: Check) -> u64 {
    faults.iter().filter(|fault| fault.check() == check).map(|fault| fault.times).sum()
}

fn deliver(from: &mut CallLog, to: &mut CallLog) {
    while let Some(packet) = from.next_packet() {
        to.read(from.rank, &packet.bytes);
        from.confirm(packet.receipt);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn each_mismatched_and_each_unreceived_message_is_counted_once(actions in actions()) {
        let mut job = Job::run(&actions);
        for rank in 0..RANKS {
            (0..actions.len()).for_each(|choice| job.act(rank, Action::Complete(choice)));
            let Process { log, posted, .. } = &mut job.ranks[rank];
            posted.iter().for_each(|cancelled| log.withdraw(cancelled.number));
        }
        (0..2 * RANKS).for_each(|rank| job.act(rank % RANKS, Action::Exchange));
        let last: Vec<_> = job.ranks.iter_mut().flat_map(|process| process.log.close()).collect();
        job.faults.extend(last);
        prop_assert_eq!(times(&job.faults, Check::MessageType), job.mismatches);
        let unreceived: usize = job.ranks.iter().map(|process| process.unexpected.len()).sum();
        prop_assert_eq!(times(&job.faults, Check::MessageUnreceived), unreceived as u64);
    }
}

#[test]
fn a_collective_is_compared_with_the_one_of_the_same_number() {
    let [mut first, mut second] = [0, 1].map(CallLog::new);
    for number in 1..=5 {
        let [told, expected] = [payload(&mut first, number == 4), payload(&mut second, false)];
        first.tell(1, (&world(0), number), Lane::Ring, &told, Terms::Rooted(0));
        second.expect(0, (&world(1), number), Lane::Ring, &expected, Terms::Rooted(0));
    }
    first.seal();
    deliver(&mut first, &mut second);
    assert_eq!(times(&second.settle(), Check::CollectiveMismatch), 1);
}

#[test]
fn what_is_unsettled_does_not_grow_with_the_run() {
    let [mut sender, mut receiver] = [0, 1].map(CallLog::new);
    let mut largest = [0; 2];
    for round in 0..20_000 {
        let name = format!("contiguous({round})");
        let fresh = |log: &mut CallLog| {
            let descriptor =
                Descriptor::new(("MPI_Call", ()), Stack::default(), Some((&name, TypeSignature::default())), None);
            Payload { descriptor: log.intern(descriptor).0, count: 1 }
        };
        let (context, sent, received) = (ContextId::WORLD.child(round), fresh(&mut sender), fresh(&mut receiver));
        sender.send(1, &Context::new(context, 0, 2), round, &sent, false);
        let number = receiver.post(Pattern { context, source: Some(0), tag: Some(round) }, Some(received));
        receiver.complete(number, Arrival::default());
        deliver(&mut sender, &mut receiver);
        assert!(receiver.settle().is_empty());
        if round % 101 == 0 {
            let half = &mut largest[usize::from(round >= 10_000)];
            *half = [&sender, &receiver]
                .map(|log| log.snapshot(Vec::new()).encode().len())
                .iter()
                .sum::<usize>()
                .max(*half);
        }
    }
    assert!(largest[1] < largest[0] * 3 / 2, "{largest:?}");
}

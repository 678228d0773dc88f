use crate::testing::*;
use crate::*;
use proptest::prelude::*;

fn stuck(snapshots: impl IntoIterator<Item = Snapshot>) -> Vec<Rank> {
    Analysis::of(&Vec::from_iter(snapshots)).standstill.map_or_else(Vec::new, |standstill| standstill.ranks)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn only_ranks_that_no_message_can_reach_are_stuck(actions in actions(), any: [bool; RANKS]) {
        let mut job = Job::run(&actions);
        let found = stuck(job.ranks.iter_mut().zip(any).map(|(Process { log, posted, .. }, any)| {
            blocked(log, posted.iter().map(|posted| Need::Receive(posted.number)).collect(), any)
        }));
        let mut truly: Vec<_> = (0..RANKS as Rank).collect();
        for _ in 0..RANKS {
            let before = truly.clone();
            let is_stuck = |posted: &Posted| {
                posted.message.is_none() && posted.pattern.source.map_or(before.len() == RANKS, |rank| before.contains(&rank))
            };
            truly.retain(|&rank| match (&job.ranks[rank as usize].posted[..], any[rank as usize]) {
                ([], _) => false,
                (posted, true) => posted.iter().all(is_stuck),
                (posted, false) => posted.iter().any(is_stuck),
            });
        }
        prop_assert!(found.iter().all(|rank| truly.contains(rank)), "{found:?} against {truly:?}");
        if job.ranks.iter().flat_map(|process| &process.posted).all(|posted| posted.pattern.source.is_some()) {
            prop_assert_eq!(found, truly);
        }
    }
}

#[test]
fn a_send_that_may_be_buffered_is_not_blamed_while_a_running_rank_explains_the_wait() {
    for (is_synchronous, expected) in [(false, vec![]), (true, vec![0, 1])] {
        let [mut first, mut second] = [0, 1].map(CallLog::new);
        let needs = vec![send(&mut first, 1, is_synchronous), receive(&mut first, Some(2), 0)];
        let later = vec![receive(&mut second, Some(0), 1)];
        assert_eq!(stuck([blocked(&mut first, needs, false), blocked(&mut second, later, false)]), expected);
    }
}

#[test]
fn more_wildcard_receives_than_messages_are_stuck() {
    for (receives, expected) in [(2, 0), (3, RANKS)] {
        let mut logs = [0, 1, 2].map(CallLog::new);
        let mut needs = vec![(0..receives).map(|_| receive(&mut logs[0], None, 0)).collect()];
        for log in &mut logs[1..] {
            send(log, 0, false);
            needs.push(vec![receive(log, Some(0), 0)]);
        }
        assert_eq!(stuck(logs.iter_mut().zip(needs).map(|(log, needs)| blocked(log, needs, false))).len(), expected);
    }
}

#[test]
fn an_old_snapshot_that_misses_a_delivered_batch_proves_nothing() {
    let [mut first, mut second] = [0, 1].map(CallLog::new);
    let needs = vec![receive(&mut first, Some(1), 0)];
    let old = blocked(&mut first, needs, false);
    send(&mut second, 0, false);
    second.seal();
    let packet = second.next_packet().unwrap();
    second.confirm(packet.receipt);
    let needs = vec![receive(&mut second, Some(0), 0)];
    assert!(stuck([old, blocked(&mut second, needs, false)]).is_empty());
}

#[test]
fn a_rank_that_polls_makes_a_cycle_a_suspicion_only() {
    let snapshots = [0, 1].map(|rank| {
        let mut log = CallLog::new(rank);
        let needs = vec![receive(&mut log, Some(1 - rank), 0)];
        Snapshot { doubt: (rank == 0).then_some(Doubt::Polls), ..blocked(&mut log, needs, false) }
    });
    let analysis = Analysis::of(&snapshots);
    assert!(analysis.standstill.is_none());
    assert_eq!(analysis.suspicion.unwrap().ranks, [0, 1]);
}

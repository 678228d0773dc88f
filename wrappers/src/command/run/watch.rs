//! Prints findings while the job runs, and shows other machines that it does.

use crate::command::say;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;
use typeart_report::merge::{Judge, News, Run};
use typeart_report::show::text;

const TICK: Duration = Duration::from_millis(500);
const TICKS_BETWEEN_SIGNS_OF_LIFE: u32 = 10;

/// Returns once the other end of `end` is dropped. Each tick lists one folder, however many ranks there are.
pub fn until(end: &Receiver<()>, run: &Run, news: &mut News, judge: Option<&Judge>) {
    for tick in (1..=TICKS_BETWEEN_SIGNS_OF_LIFE).cycle() {
        if end.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        if tick == TICKS_BETWEEN_SIGNS_OF_LIFE {
            run.give_sign_of_life();
        }
        news.fetch();
        if let Some(judge) = judge {
            say(&text::findings(&news.take_due(judge)));
        }
    }
}

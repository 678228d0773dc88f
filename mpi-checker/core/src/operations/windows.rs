//! The memory that windows expose, and the buffers of one-sided operations until their epoch ends.

use super::landings::Landings;
use super::uses::{Use, Uses, Verifier};
use super::{Ledger, has_room, with_ledger};
use crate::Handle;
use crate::between::Exchange;
use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow::{self, Continue};
use std::sync::atomic::Ordering::Relaxed;
use typeart_report::Severity;

pub struct Synchronisation {
    window: Argument,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Fence {
        assertions: Argument,
    },
    /// Completes this rank's operations, on one target or on all.
    Access {
        target: Option<Argument>,
    },
    /// Ends an epoch in which other ranks use this rank's memory.
    Exposure,
    Free,
}

impl Synchronisation {
    pub fn new(signature: &Signature) -> Option<Self> {
        let kind = match signature.short_name().strip_prefix("Win_")? {
            "fence" => Kind::Fence { assertions: signature.argument("assert")? },
            "complete" | "unlock" | "unlock_all" | "flush" | "flush_all" | "flush_local" | "flush_local_all" => {
                Kind::Access { target: signature.argument("rank") }
            }
            "wait" | "test" => Kind::Exposure,
            "free" => Kind::Free,
            _ => return None,
        };
        Some(Self { window: signature.argument("win")?, kind })
    }
}

#[derive(Default)]
struct Window {
    exposed: Uses,
    /// By target and address. The first use of an address is kept, since it is the first that can be disturbed.
    origins: FxHashMap<i64, FxHashMap<usize, Use>>,
    /// Whether the last fence may have opened an epoch.
    is_fenced: bool,
    /// How many calls had ended before the one that made it.
    made_after: Option<u64>,
}

#[derive(Default)]
pub struct Windows {
    by_handle: FxHashMap<Handle, Window>,
    pub landings: Landings,
}

impl Windows {
    pub fn expose(&mut self, window: Handle, exposed: Uses, checker: &Checker) {
        self.by_handle.insert(window, Window { exposed, made_after: calls_ended(checker), ..Window::default() });
    }

    /// A rank that has heard from no other since it made a window cannot know that they are done with its memory.
    /// Perhaps they never use it, so this only warns.
    fn verify_new(&mut self, verifier: &mut Verifier) {
        let Some(calls) = calls_ended(verifier.checker) else { return };
        let new = self.by_handle.values_mut().filter(|window| window.made_after.is_some_and(|made| made + 1 == calls));
        new.for_each(|window| verifier.sift_as(Severity::Warning, &mut window.exposed));
    }

    pub fn access(&mut self, window: Handle, target: i64, uses: Uses) {
        let origins = self.by_handle.entry(window).or_default().origins.entry(target).or_default();
        // An atomic's result may replace its input.
        let may_seal = uses.len() == 1;
        for mut used in uses {
            let address = used.footprint.as_ref().map_or(0, |footprint| footprint.span().start as usize);
            if has_room(origins.len()) {
                origins.entry(address).or_insert_with(|| {
                    if may_seal {
                        used.seal();
                    }
                    used
                });
            }
        }
    }
}

impl Step for Synchronisation {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        with_ledger(checker, call, |mut ledger| match self.kind {
            Kind::Free => {
                ledger.windows.verify_new(&mut ledger.verifier);
                call.handle_at(self.window, 0).and_then(|handle| ledger.windows.by_handle.remove(&handle));
            }
            _ => self.synchronise(call, ledger),
        });
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, _: bool) {
        with_ledger(checker, call, |Ledger { requests, windows, .. }| {
            windows.landings.close(checker, call);
            if !requests.has_accesses() && windows.by_handle.values().all(|window| window.origins.is_empty()) {
                windows.landings = Landings::default();
            }
        });
    }
}

/// Where programs wait for windows that others only lock.
pub struct Barrier;

impl Step for Barrier {
    fn before(&self, checker: &Checker, call: &Call, _: &mut Notes) -> ControlFlow<()> {
        if checker.operations.has_new_window.swap(false, Relaxed) {
            with_ledger(checker, call, |mut ledger| ledger.windows.verify_new(&mut ledger.verifier));
        }
        Continue(())
    }
}

fn calls_ended(checker: &Checker) -> Option<u64> {
    checker.exchange.get().map(Exchange::calls_ended)
}

impl Synchronisation {
    fn synchronise(&self, call: &Call, Ledger { requests, windows, mut verifier, .. }: Ledger) {
        let handle = call.handle(self.window);
        let window = windows.by_handle.entry(handle).or_default();
        let target = match self.kind {
            Kind::Exposure | Kind::Free => return verifier.sift(&mut window.exposed),
            Kind::Access { target } => target.map(|target| call.integer(target)),
            Kind::Fence { assertions } => {
                let (assertions, constants) = (call.integer(assertions), &verifier.checker.constants);
                let had_epoch = window.is_fenced && assertions & constants.mode_noprecede == 0;
                window.is_fenced = assertions & constants.mode_nosucceed == 0;
                if had_epoch {
                    verifier.sift(&mut window.exposed);
                }
                None
            }
        };
        let ends = |own| target.is_none_or(|target| target == own);
        let ended = window.origins.extract_if(|&own, _| ends(own)).flat_map(|(_, origins)| origins.into_values());
        verifier.finish(&mut ended.collect());
        windows.landings.mark_ending(|window, own| window == handle && ends(own));
        requests.release_accesses(|window, own| window == handle && ends(own), &mut verifier);
    }
}

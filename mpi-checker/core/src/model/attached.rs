//! The buffer that the process has attached for buffered sends.

use super::Model;
use crate::calls::Call;

#[derive(Default)]
pub struct Attached {
    pub bytes: Option<i64>,
    /// Whether a communicator or a session has had its own. Which buffer a message goes to is then not followed.
    pub has_others: bool,
}

impl Model {
    #[cold]
    pub(super) fn attach(&mut self, call: &Call) {
        match call.signature.arguments[..] {
            [buffer, _] if call.address(buffer) as i64 == self.constants.buffer_automatic => {
                self.attached.bytes = Some(i64::MAX)
            }
            [_, size] => self.attached.bytes = Some(call.integer(size)),
            _ => self.attached.has_others = true,
        }
    }
}

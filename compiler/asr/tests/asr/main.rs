mod forms;
mod invariants;

//! The flow graph: directed edges for pointer values, and unification for the memory that they point to.
//!
//! This is Das's "one-level flow". A node is a pointer value or a cell of memory. An edge says that a value is copied,
//! and merges what its two ends point to. So passing two arrays to one helper does not mix up the arrays, yet building
//! the graph takes almost linear time.

use rustc_hash::FxHashMap;
use typeart_asr::TypeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(u32);

impl Node {
    /// All memory that code outside the analysis can reach, and any pointer to it.
    pub const UNKNOWN: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a cell is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Usage {
    #[default]
    Unused,
    Pointer,
    /// As numbers. If it is used in another way too, an address may turn into a number there.
    Numbers,
    /// As this record, whose fields have cells of their own.
    Record(TypeId),
    /// In several ways, so that its fields cannot be told apart.
    Mixed,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Copy,
    /// From an argument to its parameter, in a call that has this result.
    Argument(Option<Node>),
    /// From a function's result to that of a call.
    Return,
}

/// Nodes that have been merged.
#[derive(Default)]
struct Class {
    size: u32,
    /// What it points to.
    target: Option<Node>,
    usage: Usage,
    fields: FxHashMap<u32, Node>,
    /// More than one call of a function may see it.
    shared: bool,
}

pub struct Graph {
    parents: Vec<Node>,
    classes: Vec<Class>,
    edges: Vec<(Node, Node, Step)>,
    /// Merges that other merges have made necessary.
    pending: Vec<(Node, Node)>,
}

impl Graph {
    pub fn new() -> Self {
        let unknown = Class {
            size: u32::MAX,
            target: Some(Node::UNKNOWN),
            usage: Usage::Mixed,
            shared: true,
            ..Class::default()
        };
        Self { parents: vec![Node::UNKNOWN], classes: vec![unknown], edges: Vec::new(), pending: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn node(&mut self) -> Node {
        let node = Node(u32::try_from(self.parents.len()).expect("a unit has fewer than 2^32 expressions"));
        self.parents.push(node);
        self.classes.push(Class { size: 1, ..Class::default() });
        node
    }

    pub fn shared_node(&mut self) -> Node {
        let node = self.node();
        self.class(node).shared = true;
        node
    }

    /// The node that stands for all that have been merged with this one.
    pub fn find(&mut self, mut node: Node) -> Node {
        while self.parents[node.index()] != node {
            let grandparent = self.parents[self.parents[node.index()].index()];
            self.parents[node.index()] = grandparent;
            node = grandparent;
        }
        node
    }

    fn class(&mut self, node: Node) -> &mut Class {
        let root = self.find(node);
        &mut self.classes[root.index()]
    }

    pub fn is_shared(&mut self, node: Node) -> bool {
        self.class(node).shared
    }

    pub fn pointer_to(&mut self, cell: Node) -> Node {
        self.class(cell).shared = true;
        let pointer = self.node();
        self.class(pointer).target = Some(cell);
        pointer
    }

    pub fn target(&mut self, pointer: Node) -> Node {
        if let Some(target) = self.class(pointer).target {
            return target;
        }
        let target = self.shared_node();
        self.class(pointer).target = Some(target);
        target
    }

    /// The cell of a field, in a cell that is known to be used as that record.
    pub fn field(&mut self, record: Node, index: u32) -> Node {
        let class = self.class(record);
        if class.usage == Usage::Mixed {
            return record;
        }
        if let Some(field) = class.fields.get(&index) {
            return *field;
        }
        let field = self.shared_node();
        self.class(record).fields.insert(index, field);
        field
    }

    pub fn use_as(&mut self, cell: Node, usage: Usage) {
        self.add_usage(cell, usage);
        self.settle();
    }

    pub fn merge(&mut self, one: Node, other: Node) {
        self.pending.push((one, other));
        self.settle();
    }

    pub fn merge_targets(&mut self, one: Node, other: Node) {
        let (one, other) = (self.target(one), self.target(other));
        self.merge(one, other);
    }

    pub fn connect(&mut self, from: Node, to: Node, step: Step) {
        self.merge_targets(from, to);
        self.edges.push((from, to, step));
    }

    /// For each node that [`Self::find`] gives, where its values come from.
    pub fn sources(&mut self) -> Vec<Vec<(Node, Step)>> {
        let mut sources = vec![Vec::new(); self.len()];
        for (from, to, step) in std::mem::take(&mut self.edges) {
            sources[self.find(to).index()].push((self.find(from), step));
        }
        sources
    }

    fn add_usage(&mut self, cell: Node, usage: Usage) {
        let class = self.class(cell);
        match (class.usage, usage) {
            (_, Usage::Unused) => {}
            (old, new) if old == new => {}
            (Usage::Unused, new) => class.usage = new,
            (Usage::Numbers, _) | (_, Usage::Numbers) => self.pending.push((cell, Node::UNKNOWN)),
            _ => {
                class.usage = Usage::Mixed;
                let fields = std::mem::take(&mut class.fields);
                self.pending.extend(fields.into_values().map(|field| (cell, field)));
            }
        }
    }

    fn settle(&mut self) {
        while let Some((one, other)) = self.pending.pop() {
            let (one, other) = (self.find(one), self.find(other));
            if one == other {
                continue;
            }
            let is_larger = self.class(one).size >= self.class(other).size;
            let (root, merged) = if is_larger { (one, other) } else { (other, one) };
            self.absorb(root, merged);
        }
    }

    fn absorb(&mut self, root: Node, merged: Node) {
        let Class { size, target, usage, fields, shared: _ } = std::mem::take(self.class(merged));
        self.parents[merged.index()] = root;
        if root != Node::UNKNOWN {
            self.add_usage(root, usage);
        }
        let class = &mut self.classes[root.index()];
        class.size = class.size.saturating_add(size);
        class.shared = true;
        if let Some(target) = target {
            self.pending.push((*class.target.get_or_insert(target), target));
        }
        for (index, field) in fields {
            let counterpart = if class.usage == usage { *class.fields.entry(index).or_insert(field) } else { root };
            self.pending.push((counterpart, field));
        }
    }
}

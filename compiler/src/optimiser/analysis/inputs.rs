//! The slices that a kernel only reads. A read inside one is harmless at any time.

use std::collections::{HashMap, HashSet};

use super::{Sum, root};
use crate::optimiser::ir::{Function, Id, Op};

pub struct Inputs {
    /// The size of each input in bytes, by its pointer.
    pub sizes: HashMap<Id, Id>,
    /// Loads that are known to be inside an input, whichever checks before them fail.
    pub safe_loads: HashSet<Id>,
}

impl Inputs {
    /// Reads the notes that the device crate has left, and removes them.
    pub fn take_from(function: &mut Function) -> Self {
        let mut sizes = HashMap::new();
        for id in function.instructions() {
            if function[id].op == Op::Effect && function[id].text.contains("// warplend: input") {
                if let [pointer, bytes] = *function[id].operands
                    && root(function, pointer) == pointer
                {
                    sizes.insert(pointer, bytes);
                }
                function.remove(id);
            }
        }
        Self { sizes, safe_loads: HashSet::new() }
    }

    /// Whether a load is inside an input, given indices that are below their limits.
    pub fn holds(&self, function: &Function, load: Id, below: &[[Id; 2]]) -> bool {
        let (Op::Load(width), &[pointer]) = (function[load].op, &*function[load].operands) else {
            return false;
        };
        let start = root(function, pointer);
        let Some(&bytes) = self.sizes.get(&start) else { return false };
        let is_element = |&[index, len]: &[Id; 2]| {
            // The bytes are the length times the size of an element, which cannot wrap.
            let whole = Sum::of(function, bytes);
            let size =
                whole.terms.get(&len).filter(|_| whole.terms.len() == 1 && whole.constant == 0)?;
            let within = Sum::of_all(function, &[(pointer, 1), (start, -1), (index, -size)])
                .as_constant()?;
            Some(within >= 0 && within + width <= *size)
        };
        self.safe_loads.contains(&load) || below.iter().any(|it| is_element(it) == Some(true))
    }
}

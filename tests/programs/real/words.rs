//! A small crate for rustc to compile: generics, traits, closures, macros and threads.
use std::collections::BTreeMap;
use std::fmt::Display;

#[derive(Debug, Default, Clone, PartialEq)]
struct Tally<K: Ord>(BTreeMap<K, usize>);

impl<K: Ord> FromIterator<K> for Tally<K> {
    fn from_iter<I: IntoIterator<Item = K>>(items: I) -> Self {
        let mut counts = BTreeMap::new();
        items
            .into_iter()
            .for_each(|item| *counts.entry(item).or_insert(0) += 1);
        Tally(counts)
    }
}

fn show<K: Ord + Display>(tally: Tally<K>) {
    for (key, count) in tally.0 {
        println!("{key} {count}");
    }
}

fn main() {
    let counter = std::thread::spawn(|| "to be or not to be".split(' ').collect());
    show(counter.join().unwrap());
}

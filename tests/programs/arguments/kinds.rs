//! As kinds.c.
use std::ptr::read_volatile;

pub struct Order {
    pub id: u32,
    pub item: String,
}

#[inline(never)]
pub fn lookup(key: &str, limit: i32, weight: f64) -> usize {
    println!("{key} {limit} {weight}");
    key.len()
}

#[inline(never)]
pub fn place(order: &Order, note: String) -> &str {
    println!("{} {note}", order.id);
    &order.item[..3]
}

/// Its address is not taken, so it need not return the address of its result.
#[inline(never)]
fn describe(count: usize) -> String {
    let text = opaque("ab").repeat(count);
    println!("{text}");
    text
}

/// Keeps the compiler from changing a function's parameters.
fn opaque<T: Copy>(value: T) -> T {
    unsafe { read_volatile(&value) }
}

fn main() {
    let key = &"user:1 and more"[..6];
    let length = opaque(lookup as fn(&str, i32, f64) -> usize)(key, -3, 1.5);
    let order = Order {
        id: 42,
        item: "teapot".to_string(),
    };
    let item = opaque(place as fn(&Order, String) -> &str)(&order, "gift".to_string());
    println!("{length} {item} {}", describe(opaque(2)));
}

mod engine {
    #[inline(always)]
    pub fn opaque<T: Copy>(value: T) -> T {
        unsafe { std::ptr::read_volatile(&value) }
    }

    pub struct Table<T>(pub T);

    pub trait Sink {
        fn push(&self) -> u64;
    }

    impl<T: Copy + Into<u64>> Table<T> {
        #[inline(never)]
        pub fn lookup(&self) -> u64 {
            opaque(self.0).into() + 1
        }
    }

    impl<T: Copy + Into<u64>> Sink for Table<T> {
        #[inline(never)]
        fn push(&self) -> u64 {
            opaque(self.0).into() + 2
        }
    }

    #[inline(never)]
    pub fn parse<T: Copy + Into<u64>>(n: T) -> u64 {
        opaque(n).into() * 3
    }
}

fn main() {
    use engine::Sink;
    let table = engine::Table(engine::opaque(1u32));
    println!(
        "{}",
        table.lookup() + table.push() + engine::parse(1u8) + engine::parse(1u32)
    );
}

/// The default allocator. It is part of `alloc`, since a crate may use that without `std`.
mod warplend_allocator {
    unsafe extern "C" {
        // As for any allocator, LLVM removes a call only if nothing needs the memory.
        #[rustc_allocator]
        #[rustc_nounwind]
        safe fn warplend_lacks_alloc(size: usize, align: usize) -> *mut u8;
    }

    #[rustc_std_internal_symbol]
    pub extern "C" fn __rdl_alloc(size: usize, align: usize) -> *mut u8 {
        warplend_lacks_alloc(size, align)
    }

    #[rustc_std_internal_symbol]
    pub extern "C" fn __rdl_alloc_zeroed(size: usize, align: usize) -> *mut u8 {
        let memory = warplend_lacks_alloc(size, align);
        if !memory.is_null() {
            // SAFETY: it has `size` bytes.
            unsafe { memory.write_bytes(0, size) };
        }
        memory
    }

    #[rustc_std_internal_symbol]
    pub unsafe extern "C" fn __rdl_realloc(
        old: *mut u8,
        old_size: usize,
        align: usize,
        size: usize,
    ) -> *mut u8 {
        let memory = warplend_lacks_alloc(size, align);
        if !memory.is_null() {
            // SAFETY: the caller gives `old_size` bytes, and the new memory has `size`.
            unsafe { memory.copy_from_nonoverlapping(old, old_size.min(size)) };
        }
        memory
    }

    /// A kernel that builds has allocated nothing, so it may drop an empty `String` or `Vec`.
    #[rustc_std_internal_symbol]
    pub extern "C" fn __rdl_dealloc(_: *mut u8, _: usize, _: usize) {}
}

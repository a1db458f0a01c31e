"""All that a kernel's arrays need of numba's runtime library, in LLVM's assembly language.

An array's memory begins with the 40-byte header that numba expects: a count of references, two
fields that are unused here, the address of the data and their size. Python holds its reference in
a capsule, which calls `release_array`.

Counting replaces numba's and need not be atomic: one thread has an array until its kernel returns,
and from then on only those that hold the GIL count.
"""

ALLOCATOR = """
declare ptr @PyMem_RawMalloc(i64)
declare void @PyMem_RawFree(ptr)
declare ptr @PyCapsule_GetPointer(ptr, ptr)

define ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %step = zext i32 %alignment to i64
  %margin = add i64 %step, 40
  %total = add i64 %size, %margin
  %header = call ptr @PyMem_RawMalloc(i64 %total)
  %failed = icmp eq ptr %header, null
  br i1 %failed, label %done, label %fill
fill:
  %address = ptrtoint ptr %header to i64
  %latest = add i64 %address, %margin
  %excess = urem i64 %latest, %step
  %offset = sub i64 %margin, %excess
  %data = getelementptr i8, ptr %header, i64 %offset
  %with_data = insertvalue {i64, ptr, ptr, ptr, i64} {i64 1, ptr null, ptr null, ptr null, i64 0},
    ptr %data, 3
  %with_size = insertvalue {i64, ptr, ptr, ptr, i64} %with_data, i64 %size, 4
  store {i64, ptr, ptr, ptr, i64} %with_size, ptr %header
  br label %done
done:
  ret ptr %header
}

define void @NRT_incref(ptr %header) alwaysinline {
  %is_borrowed = icmp eq ptr %header, null
  br i1 %is_borrowed, label %done, label %count
count:
  %before = load i64, ptr %header
  %after = add i64 %before, 1
  store i64 %after, ptr %header
  br label %done
done:
  ret void
}

define void @NRT_decref(ptr %header) alwaysinline {
  %is_borrowed = icmp eq ptr %header, null
  br i1 %is_borrowed, label %done, label %count
count:
  %before = load i64, ptr %header
  %after = sub i64 %before, 1
  store i64 %after, ptr %header
  %was_last = icmp eq i64 %after, 0
  br i1 %was_last, label %free, label %done
free:
  call void @PyMem_RawFree(ptr %header)
  br label %done
done:
  ret void
}

define void @release_array(ptr %capsule) {
  %header = call ptr @PyCapsule_GetPointer(ptr %capsule, ptr null)
  call void @NRT_decref(ptr %header)
  ret void
}
"""

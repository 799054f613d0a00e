package bench

// #cgo linux LDFLAGS: -fopenmp
// #cgo darwin LDFLAGS: -lomp
// #include <omp.h>
import "C"

// useOneOpenMPThread applies to the calling OS thread, until restore is called.
func useOneOpenMPThread() (restore func()) {
	before := C.omp_get_max_threads()
	C.omp_set_num_threads(1)
	return func() { C.omp_set_num_threads(before) }
}

//go:build cgo && !nofaiss

package faiss

/*
#cgo CXXFLAGS: -std=c++20
#cgo LDFLAGS: -lfaiss
#cgo linux LDFLAGS: -fopenmp
#cgo darwin LDFLAGS: -lomp

#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
)

// Version returns the version of the FAISS library in use, such as "1.11.0".
func Version() string { return C.GoString(C.lotus_version()) }

// shimError turns the result of a shim call into an error, and frees it.
func shimError(text *C.char) error {
	if text == nil {
		return nil
	}
	if unsafe.Pointer(text) == unsafe.Pointer(&C.lotus_out_of_memory) {
		return ErrOutOfMemory
	}
	defer C.free(unsafe.Pointer(text))
	return errors.New(C.GoString(text))
}

// goFAISSError distinguishes an allocation failure from go-faiss's other errors, which are all text.
func goFAISSError(err error) error {
	if err != nil && strings.Contains(err.Error(), "bad_alloc") {
		return ErrOutOfMemory
	}
	return err
}

// wrapError prefixes err, unless it is nil, with the name of the operation.
func wrapError(op string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("faiss: %s: %w", op, err)
}

// runOnOwnThread runs fn, which may use all cores, on an OS thread that ends with it.
//
// go-faiss fetches the thread-local error text in a second call, so fn must stay
// on one thread. And OpenMP keeps a team of workers for every thread that ever
// started one: ending the thread is what stops them from accumulating.
func runOnOwnThread(fn func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // never unlocked, which ends the thread
		C.lotus_set_threads(C.int(runtime.GOMAXPROCS(0)))
		done <- fn()
	}()
	return <-done
}

// findCPointerField returns the address of the field in which go-faiss hides an
// index's C pointer. It looks through structs that embed a go-faiss Index.
func findCPointerField(index gofaiss.Index) (*unsafe.Pointer, error) {
	api := reflect.TypeFor[gofaiss.Index]()
	v := reflect.ValueOf(index)
	for range 64 { // bounded, since a struct can embed itself
		switch {
		case !v.IsValid():
			return nil, errors.New("the index is nil")
		case v.Kind() != reflect.Struct:
			v = v.Elem()
		case v.Type().PkgPath() == api.PkgPath() && v.Type().Name() == "faissIndex":
			return (*unsafe.Pointer)(v.FieldByName("idx").Addr().UnsafePointer()), nil
		default:
			v = findEmbeddedField(v, api)
		}
	}
	return nil, fmt.Errorf("%T does not lead to an index made by go-faiss", index)
}

// findEmbeddedField returns the embedded field through which the struct v implements api.
func findEmbeddedField(v reflect.Value, api reflect.Type) reflect.Value {
	for i := range v.NumField() {
		field := v.Type().Field(i)
		if field.Anonymous && field.Type.Implements(api) {
			return v.Field(i)
		}
	}
	return reflect.Value{}
}

// selectorPointer returns the C pointer that go-faiss hides in sel, which may be nil.
func selectorPointer(sel *gofaiss.IDSelector) unsafe.Pointer {
	if sel == nil {
		return nil
	}
	return reflect.ValueOf(sel).Elem().FieldByName("sel").UnsafePointer()
}

// newGoFAISSIndex returns a go-faiss Index that owns a C index which go-faiss did not create.
func newGoFAISSIndex(ptr unsafe.Pointer) (gofaiss.Index, error) {
	index, err := gofaiss.NewIndexFlatL2(1)
	if err != nil {
		return nil, err
	}
	index.Delete()
	field, err := findCPointerField(index)
	if err != nil {
		return nil, err
	}
	*field = ptr
	return index, nil
}

package crdt

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim(void) { malloc_trim(0); }
#else
static void trim(void) {}
#endif
*/
import "C"

import (
	"errors"
	"runtime"
	"time"
)

const (
	// memoryBudget bounds the loaded documents; the least recently used go first.
	memoryBudget = 48 << 20
	// A large document, such as a closed month, is unloaded after idleUnload. A
	// small one stays, so that the first change after a pause is as fast as any.
	largeReplica = 2 << 20
	idleUnload   = time.Minute
	// collectAfter is how much unloaded C memory is worth a collection.
	collectAfter = 8 << 20
)

// load returns d's replica, from its stored changes if need be.
func (s *Store) load(d *document) (*replica, error) {
	if r := s.loaded[d]; r != nil {
		return r, nil
	}
	changes, err := s.disk.changes(d, position{})
	if errors.Is(err, errDamaged) {
		return nil, errors.Join(err, s.repair(d, changes))
	}
	if err != nil {
		return nil, err
	}
	r, err := replay(d.at.epoch, changes)
	if err != nil {
		return nil, err
	}
	s.keep(d, r)
	return r, nil
}

// keep makes r the replica of d and unloads others to stay within the budget.
func (s *Store) keep(d *document, r *replica) {
	if s.loaded[d] != r {
		s.unload(d)
		s.loaded[d] = r
	}
	r.used = time.Now()
	if r.weight() > largeReplica {
		s.sweeper.Reset(idleUnload)
	}
	for {
		total, oldest := 0, d
		for other, o := range s.loaded {
			total += o.weight()
			if o.used.Before(s.loaded[oldest].used) {
				oldest = other
			}
		}
		if total <= memoryBudget || oldest == d {
			return
		}
		s.unload(oldest)
	}
}

func (s *Store) unload(d *document) {
	r := s.loaded[d]
	if r == nil {
		return
	}
	delete(s.loaded, d)
	if s.garbage += r.weight(); s.garbage >= collectAfter {
		s.garbage = 0
		s.work.Go(collect)
	}
}

// Release frees the memory of a document that will not change again soon.
func (s *Store) Release(doc Doc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.docs[doc]; d != nil && !s.closed {
		s.unload(d)
	}
}

func (s *Store) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	for d, r := range s.loaded {
		if r.weight() > largeReplica {
			s.garbage = collectAfter
			s.unload(d)
		}
	}
}

// collect returns the memory of unloaded documents to the system. Finalizers
// free it: the first cycle queues them, and they run during the second.
func collect() {
	runtime.GC()
	runtime.GC()
	C.trim()
}

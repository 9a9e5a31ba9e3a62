// This file is laid over cmd/hesperd by the fault test. It moves the daemon's
// wall clock by CLOCK_SKEW seconds, which Linux's time namespaces cannot do, by
// taking the place of the vDSO function through which Go reads the time.
package main

/*
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static long skew;

static int skewed(clockid_t clock, struct timespec *now) {
	int result = clock_gettime(clock, now);
	if (clock == CLOCK_REALTIME) now->tv_sec += skew;
	return result;
}

static uintptr_t skewedClock(void) {
	skew = atol(getenv("CLOCK_SKEW"));
	return (uintptr_t)skewed;
}
*/
import "C"

import _ "unsafe"

//go:linkname vdsoClockgettime runtime.vdsoClockgettimeSym
var vdsoClockgettime uintptr

func init() { vdsoClockgettime = uintptr(C.skewedClock()) }

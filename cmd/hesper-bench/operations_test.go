package main

import "testing"

func TestEveryOperationIsTimedOrLeftOutForAReason(t *testing.T) {
	if missing := untimed(); len(missing) > 0 {
		t.Errorf("add a step or a reason to operations_steps.go for %v", missing)
	}
}

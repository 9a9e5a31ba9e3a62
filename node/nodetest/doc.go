// Package nodetest runs Hesper's real programs, and the real agent CLIs, on
// throw-away machines. Tests, benchmarks and the demo all use it.
//
//	lab := nodetest.New(t)
//	laptop, mini := lab.Node("laptop"), lab.Node("mini")
//	lab.Pair(laptop, mini)
//	mini.InstallAgents()
//	dir := mini.Project("app")
//	agent := laptop.NewAgent("@esc touch made", "--machine", "mini", "--project", dir)
//	laptop.AwaitState(agent.ID, "approval")
//	laptop.Ctl("approve", agent.ID)
//
// A machine has its own HOME and an environment that inherits nothing. As root
// on Linux it also has its own network namespace, with no route to the outside.
// Elsewhere machines share loopback, mDNS is off, and whatever needs a network
// of its own skips. Agent CLIs talk to the scripted server of package model.
//
// A helper that cannot do its job fails the test. When the test ends, or its
// process dies, every process and file of the lab is removed.
//
// The programs are built from the checkout on first use, which the go tool's
// test cache cannot see: run tests with -count=1. HESPER_TEST_BIN names a
// folder of programs to use instead.
package nodetest

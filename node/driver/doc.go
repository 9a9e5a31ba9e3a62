// Package driver holds all that differs between agent CLIs behind one
// interface, and the one state machine that they feed.
//
//	cmd, err := driver.Prepare(claude.Driver{}, launch)
//	_, err = keeper.Start(program, launch.RunDir, keeper.Spec{Argv: cmd.Argv, Env: cmd.Env, Dir: launch.Dir})
//	run, err := driver.Open(claude.Driver{}, launch.RunDir)
//	err = run.Follow(ctx, func(s driver.Status) { ... })
//
// A [Run] is one process of an agent. Its state is a function of the keeper's
// journal and screen, with a checkpoint in the run's folder, so after a restart
// of the daemon [Open] and [Run.Follow] are all it takes to carry on.
//
// Everything that a Run types goes through the keeper's guarded write, after a
// look at the state and the screen. It is therefore typed only if nothing has
// happened since that look, and only once.
package driver

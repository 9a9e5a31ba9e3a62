package main

import (
	"slices"
	"strings"

	"hesper/node/api"
)

// step is one call. Its command and parameters may use the stage's $variables.
type step struct {
	name    string // the operation, and any words that tell its steps apart
	command string // for hesperctl, if it has one
	params  string

	keeps   string // pairs of variable=path into the result
	member  string // the team's member who calls, if not the person
	local   bool   // another machine has no part in it
	untimed bool
	act     func(*stage) // in place of a call
}

func call(name, command, params string) step {
	return step{name: name, command: command, params: "{" + params + "}"}
}

// on is a call about the agent $id.
func on(name, command string, params ...string) step {
	return call(name, command, strings.Join(append(params, `"agent":"$id"`), ","))
}

// by is a member's call.
func by(member, name, params string) step {
	s := call(name, "", params)
	s.member = member
	return s
}

func (s step) keep(pairs string) step { s.keeps = pairs; return s }
func (s step) here() step             { s.local = true; return s }
func (s step) aside() step            { s.untimed = true; return s }
func (s step) op() *api.Decl          { return api.Lookup(strings.Split(s.name, " ")[0]) }

func act(f func(*stage)) step { return step{act: f, untimed: true} }

func until(state string) step {
	return call("agents.wait", "", `"agents":["$id"],"timeout":"2m","until":"`+state+`"`).aside()
}

// chain is steps that leave the stage fit for the next round.
type chain struct {
	rounds int
	steps  []step
}

// stepsFor leaves out what w does not offer and no later step of it needs.
func (c chain) stepsFor(w way) []step {
	steps := slices.DeleteFunc(slices.Clone(c.steps), func(s step) bool {
		return !s.untimed && s.op().ReadOnly && s.keeps == "" && !w.offers(s)
	})
	end := len(steps)
	for end > 0 && !w.offers(steps[end-1]) {
		end--
	}
	if end < len(steps) && steps[len(steps)-1].op() == api.AgentsRemove.Decl {
		return append(steps[:end], discard)
	}
	return steps
}

const once, changes, reads = 1, 3, 9

var leftOut = map[string]string{
	"pair.run pair.confirm relay.add relay.remove machines.newKey": "they need a one-use invite or end the pool",
	"agents.takeOver": "it needs a dead machine",
	"agents.report":   "see the report benchmark",
	"wall.edit wall.keep wall.undo wall.reset wall.screenshot wall.tree wall.click wall.type": "they need an editing agent and a browser; see the reshape benchmark",
}

const (
	atHome       = `"machine":"home"`
	conversation = `"id":"$conversation"`
	ticket       = `"ticket":"$ticket"`
)

var (
	discard   = on("agents.remove", "", `"force":true`).aside()
	newTicket = call("tickets.new", "tickets new $line $text", `"title":"$line","text":"$text"`).keep("ticket=id")
	spec      = by("prometheus", "tickets.spec", ticket+`,"text":"$text"`).keep("gate=gate")
	approve   = call("tickets.approve", "tickets approve $ticket", ticket+`,"of":"$gate"`)
)

var chains = []chain{
	{reads, []step{
		call("agents.list", "ls", ""),
		call("agents.events", "events --json", ""),
		call("agents.queue", "queue", ""),
		call("agents.show", "show $shell", `"agent":"$shell"`),
		call("agents.screen", "screen $shell --scrollback 1000", `"agent":"$shell","scrollback":1000`),
		call("term.watch", "", `"agent":"$shell"`),
		call("term.attach", "", `"agent":"$shell"`),
		call("tree.log", "tree $shell", `"agent":"$shell"`),
		call("review.list", "review ls", ""),
		call("checkpoints.list", "checkpoints ls", atHome),
		call("projects.list", "projects ls", ""),
		call("projects.watch", "", ""),
		call("drafts.list", "drafts ls", ""),
		call("drafts.watch", "", ""),
		call("desk.watch", "", ""),
		call("profiles.list", "profiles", atHome),
		call("settings.watch", "", "").here(),
		call("node.status", "status", "").here(),
		call("machines.list", "machines ls", ""),
		call("machines.watch", "", ""),
		call("machines.audit", "machines audit", atHome),
		call("machines.revoke as a dry run", "machines revoke other --dry-run", `"name":"other","dryRun":true`).here(),
		call("relay.list", "relay ls", ""),
		call("forwards.list", "forwards ls", "").here(),
		call("history.search", "history search $word", `"query":"$word"`),
		call("history.search without a query", "history search", ""),
		call("history.show", "history show $past", `"id":"$past"`),
		call("history.brief", "history brief $past", `"id":"$past"`),
		call("history.stats", "history stats", ""),
		call("history.watch", "", ""),
		call("team.list", "team ls", ""),
		call("team.watch", "", ""),
		call("team.attend", "", atHome),
		call("team.read", "channel general", `"channel":"general"`),
		call("team.follow", "channel general --follow", `"channel":"general"`),
		call("tickets.list", "tickets ls", ""),
		call("tickets.show", "tickets show T-1", `"ticket":"T-1"`),
		call("wall.changes", "wall changes", "").here(),
		call("wall.watch", "", "").here(),
	}},
	{changes, []step{
		call("node.doctor", "doctor", "").here(),
		call("wall.open", "open --print-url", "").here(),
		call("wall.preview", "", "").here(),
		call("desk.set", "", `"values":{"layout":"$text"}`),
		call("drafts.save", "drafts save $text --project repo", `"new":{"task":"$text","project":"repo"}`).keep("draft=id"),
		call("drafts.remove", "drafts rm $draft", `"id":"$draft"`),
		call("projects.add", "projects add $spare", atHome+`,"dir":"$spare"`).keep("project=id"),
		call("projects.update", "projects update repo --machine home", atHome+`,"project":"repo"`),
		call("projects.standby", "standby --project repo --off", atHome+`,"project":"repo"`),
		call("projects.remove", "projects rm $spare", `"project":"$project"`).here(),
		call("machines.control", "machines allow other", atHome+`,"who":"other","allow":true`),
		call("machines.rename", "machines rename home home", atHome+`,"name":"home"`),
		call("forwards.add", "forwards add other:8123", `"machine":"other","port":8123`).here(),
		call("forwards.remove", "forwards rm other:8123", `"machine":"other","port":8123`).here(),
		call("history.archive", "history archive $past", `"id":"$past"`),
		call("history.archive", "", `"id":"$past","undo":true`).aside(),
		call("history.delete", "history delete $doomed", `"id":"$doomed"`),
	}},
	{changes, []step{
		call("agents.new a shell", "new --kind shell --project repo", atHome+`,"kind":"shell","project":"repo"`).keep("id=id"),
		until("settled"),
		on("agents.send to a shell", "send $id true", `"text":"true"`),
		on("agents.attachFile", "attach-file $id $file", `"paths":["$file"]`),
		on("agents.rename", "rename $id $word", `"name":"$word"`),
		on("agents.background", "background $id"),
		on("agents.close a shell", "close $id --force", `"force":true`),
		on("agents.reopen", "reopen $id"),
		on("agents.kill", "kill $id"),
		on("agents.remove", "rm $id --force", `"force":true`),
	}},
	{changes, []step{
		call("agents.new in a worktree", "new $ask --kind claude --project repo --worktree", atHome+`,"task":"$ask","kind":"claude","project":"repo","worktree":true`).keep("id=id dir=dir"),
		until("approval").keep("request=0.attention.id"),
		on("agents.request", ""),
		on("agents.answer", "approve $id", `"request":"$request","decision":"allow"`),
		until("done"),
		call("agents.wait", "wait $id", `"agents":["$id"]`),
		on("agents.result", "result $id"),
		on("agents.seen", "seen $id"),
		act((*stage).edit),
		on("review.diff of files changed since", "review diff $id --no-evidence", `"words":true`).keep("version=version hunk=files.0.hunks.0.id"),
		on("review.evidence", "review diff $id"),
		on("review.reject", "review reject $id --hunk $hunk", `"version":"$version","hunks":["$hunk"]`),
		on("review.undoReject", "review reject $id --undo"),
		on("checkpoints.take", "checkpoint $id").keep("commit=commit"),
		call("checkpoints.restore", "checkpoints restore $commit", atHome+`,"checkpoint":"$commit"`),
		on("agents.send", "send $id @stall --wait", `"text":"@stall","wait":true`),
		until("working"),
		on("review.sendBack", "review send-back $id --if-version $version -m $text", `"version":"$version","message":"$text"`),
		on("agents.sends", "sends $id"),
		on("agents.cancelSend", "sends $id --cancel all", `"send":"all"`),
		on("agents.move", "", `"to":"other","noWait":true`).aside(),
		on("agents.cancelMove", "move $id --cancel"),
		on("agents.interrupt", "interrupt $id"),
		until("settled"),
		on("agents.move", "move $id --to other --interrupt", `"to":"other","interrupt":true`),
		call("machines.drain of one agent", "drain --machine other --to home", `"machine":"other","to":"home"`),
		until("settled"),
		on("agents.standby", "standby $id other", `"standby":"other"`),
		on("agents.standby", "").aside(),
		on("review.diff", "review diff $id --no-evidence", `"words":true`).keep("version=version"),
		on("review.accept", "review accept $id --if-version $version -m $line", `"version":"$version","message":"$line"`),
		on("review.merge", "review merge $id"),
		on("agents.sleep", "sleep $id"),
		on("agents.resume", "resume $id"),
		until("settled"),
		on("agents.stop", "stop $id"),
		on("agents.close", "close $id --force", `"force":true`),
		call("history.show", "", `"id":"$id"`).keep("conversation=id").aside(),
		call("history.tree", "history tree $conversation", conversation),
		call("history.replay", "history replay $conversation --cast -", conversation),
		call("history.restore", "history restore $conversation", conversation),
		call("history.revive", "history revive $conversation", conversation).keep("id=0.agent"), discard,
		call("history.resume", "history resume $conversation", conversation).keep("id=id"), discard,
		call("history.fork", "history fork $conversation", conversation).keep("id=id"), discard,
		call("history.continueAs", "history continue-as $conversation --kind claude", conversation+`,"kind":"claude"`).keep("id=id"), discard,
	}},
	{changes, []step{
		act((*stage).wakeTeam),
		call("team.post", "post general $text --kind status", `"channel":"general","kind":"status","text":"$text"`),
		call("team.mode", "team mode ask", `"mode":"ask"`),
		call("team.hire", "team hire $line", `"text":"$line"`),
		by("hermes", "team.draft", `"name":"iris","title":"Tester","duty":"reviewer","persona":"$text"`),
		by("hermes", "team.remember", `"text":"$line"`),
		newTicket, spec,
		call("tickets.reject", "tickets reject $ticket -m $line", ticket+`,"of":"$gate","text":"$line"`),
		call("tickets.drop", "tickets drop $ticket -m $line", ticket+`,"text":"$line"`),
		newTicket, spec, approve,
		call("tickets.assign", "tickets assign $ticket atlas", ticket+`,"engineer":"atlas"`),
		by("atlas", "tickets.checkout", ticket).keep("dir=dir"),
		act((*stage).edit), act((*stage).commit),
		by("atlas", "tickets.submit", ticket+`,"text":"$text"`).keep("commit=commit"),
		by("themis", "tickets.review", ticket+`,"text":"$text","commit":"$commit","pass":true`).keep("gate=gate"),
		approve,
		call("tickets.promote", "tickets promote $ticket", ticket),
	}},
	{changes, []step{
		call("team.down", "team down", ""),
		call("team.up", "team up --project repo", `"project":"repo"`),
	}},
	{once, []step{
		call("agents.tidy", "tidy", ""),
		call("wall.signOut", "open --sign-out", ""),
		call("node.shutdown", "daemon stop", ""),
	}},
}

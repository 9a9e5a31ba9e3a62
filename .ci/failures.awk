# Reads the output of `go test -v`, and leaves out the tests that passed. The
# start of each failure, which precedes the daemons' logs, is repeated at the end.
/^=== (RUN|NAME|CONT|PAUSE) / { test = $3; next }
/^ *--- FAIL: / {
	print said[$3] $0
	summary = summary $0 "\n" start[$3]
}
/^ *--- / { delete said[$3]; delete start[$3]; delete lines[$3]; test = ""; next }
/^(PASS$|\?)/ { next }
test != "" && /^    / {
	said[test] = said[test] $0 "\n"
	if (++lines[test] <= 40) start[test] = start[test] substr($0, 1, 300) "\n"
	next
}
/^[0-9\/]+ [0-9:]+ (INFO|WARN) / { next }
{ print }
END { printf "%s", summary }

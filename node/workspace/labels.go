package workspace

// AcceptedLabel keeps what a reviewer has accepted of an agent's work.
func AcceptedLabel[ID ~string](agent ID) string { return string(agent) + "/accepted" }

// ReviewLabel keeps a review's last look at an agent's folder.
func ReviewLabel[ID ~string](agent ID) string { return string(agent) + "/review" }

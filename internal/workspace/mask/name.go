package mask

// HasSecretName reports whether a file outside the workspace could be a secret, by its path from any directory.
func HasSecretName(rel string) bool { return new(Options).reasonFor(rel) != noReason }

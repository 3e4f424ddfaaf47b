//go:build !linux

package hostfs

func isProcfs(string) bool { return false }

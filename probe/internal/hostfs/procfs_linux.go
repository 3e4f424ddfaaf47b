package hostfs

import "golang.org/x/sys/unix"

func isProcfs(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.PROC_SUPER_MAGIC
}

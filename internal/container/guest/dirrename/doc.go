// Package dirrename lets commands rename directories on the overlays of a rootless engine.
//
// Such an overlay answers EXDEV to the rename of a directory that its lower tree has, and `git mv` or os.rename fails.
// A seccomp filter holds each rename until the guest has rebuilt such a directory in the upper tree. The kernel then
// carries out the command's own call, with the command's own rights. Where any of this fails, the call goes on as if
// there were no filter.
package dirrename

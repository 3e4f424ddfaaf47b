package main

import (
	"fmt"
	"io"
	"strings"
)

// progress is a bar on one line of a terminal. Without out it draws nothing.
type progress struct {
	out         io.Writer
	done, total int
	width       int // of what is drawn
}

func (p *progress) advance() {
	const cells = 30
	p.done++
	if p.out != nil {
		p.width, _ = fmt.Fprintf(p.out, "[%-*s] %d/%d", cells, strings.Repeat("=", cells*p.done/p.total), p.done, p.total)
	}
}

// clear overwrites with spaces, which unlike an escape sequence works on every console.
func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.width, "")
		p.width = 0
	}
}

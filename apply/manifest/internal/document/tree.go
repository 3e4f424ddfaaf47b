package document

import (
	"bytes"
	"regexp"

	yamlv3 "go.yaml.in/yaml/v3"
)

// tree returns the syntax tree, or nil. It is built on demand: most documents
// have no finding, and so never need a line.
func (d *Document) tree() *yamlv3.Node {
	d.once.Do(func() {
		var doc yamlv3.Node
		d.err = yamlv3.Unmarshal(d.text, &doc)
		if d.err == nil && len(doc.Content) > 0 {
			d.root, d.keys = doc.Content[0], map[*yamlv3.Node]map[string]int{}
			d.index(d.root)
		}
	})
	return d.root
}

// index records where each key of each map stands, the last of repeats winning.
func (d *Document) index(n *yamlv3.Node) {
	if n.Kind == yamlv3.MappingNode {
		d.keys[n] = make(map[string]int, len(n.Content)/2)
		for i := 0; i < len(n.Content); i += 2 {
			d.keys[n][n.Content[i].Value] = i
		}
	}
	for _, child := range n.Content {
		d.index(child)
	}
}

// Locate returns the line of the value at path, or else of its nearest parent,
// and for a scalar the text that was typed. Steps are keys and indexes.
func (d *Document) Locate(path []any) (line int, typed string) {
	line, n := d.find(path)
	if n == nil {
		return line, ""
	}
	return line, n.Value
}

// find returns the node at path, or nil, and the line of it or its nearest parent.
func (d *Document) find(path []any) (line int, n *yamlv3.Node) {
	line, n = d.Line, d.tree()
	if n == nil {
		return line, nil
	}
	for _, step := range path {
		key, isKey := step.(string)
		if i, ok := d.keys[n][key]; ok && isKey {
			line, n = d.line(n.Content[i]), n.Content[i+1]
		} else if i, ok := step.(int); ok && n.Kind == yamlv3.SequenceNode && i < len(n.Content) {
			line, n = d.line(n.Content[i]), n.Content[i]
		} else {
			return line, nil
		}
		if n.Alias != nil {
			n = n.Alias
		}
	}
	return line, n
}

func (d *Document) line(n *yamlv3.Node) int { return d.start + n.Line - 1 }

// A Repeat is a key that stands twice in one map. The later one wins.
type Repeat struct {
	Key  string
	Line int
	Top  bool // in the document's outermost map
}

func (d *Document) findRepeats(n *yamlv3.Node, top bool) {
	if n == nil {
		return
	}
	for i, child := range n.Content {
		if last := d.keys[n][child.Value]; i%2 == 0 && last > i && child.Value != "<<" {
			d.Repeats = append(d.Repeats, Repeat{child.Value, d.line(n.Content[last]), top})
		}
		d.findRepeats(child, false)
	}
}

var anchor = regexp.MustCompile(`&[\w-]`)

// chargeAliases measures what aliases expand to, before anything expands them.
// The parser's own guard counts nodes, and so misses a long string repeated often.
func (d *Document) chargeAliases(budget *int) error {
	if d.isJSON || !bytes.Contains(d.text, []byte("*")) || !anchor.Match(d.text) {
		return nil
	}
	root := d.tree()
	if d.err != nil {
		return d.syntaxError(d.err)
	}
	const nodeBytes = 8
	sizes := map[*yamlv3.Node]int{} // anchors precede their aliases
	var measure func(*yamlv3.Node) int
	measure = func(n *yamlv3.Node) int {
		if n == nil || *budget < 0 {
			return 0
		}
		size := nodeBytes + len(n.Value) + sizes[n.Alias]
		*budget -= sizes[n.Alias]
		for _, child := range n.Content {
			size += measure(child)
		}
		if n.Anchor != "" {
			sizes[n] = size
		}
		return size
	}
	measure(root)
	if *budget < 0 {
		return &Error{d.Line, d.Template, "YAML aliases expand past the limit", "repeat less through aliases"}
	}
	return nil
}

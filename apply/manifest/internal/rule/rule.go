// Package rule names the classes of findings. Package manifest documents them.
package rule

// The rules.
const (
	Syntax           = "syntax"
	Identity         = "identity"
	Duplicate        = "duplicate"
	Key              = "key"
	Value            = "value"
	Type             = "type"
	AnnotationSize   = "annotation-size"
	SelectorMismatch = "selector-mismatch"
	Volatile         = "volatile"
	Immutable        = "immutable"
	ServiceOutage    = "service-outage"
	UnknownKind      = "unknown-kind"
	Namespace        = "namespace"
	UnknownField     = "unknown-field"
	Conflict         = "conflict"
	Invalid          = "invalid"
	Denied           = "denied"
	Server           = "server"
	Kept             = "kept"
	Migration        = "migration"
)

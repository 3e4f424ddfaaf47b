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
	Hook             = "hook"
	NetworkPolicy    = "network-policy"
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

// All returns every rule.
func All() []string {
	return []string{
		Syntax, Identity, Duplicate, Key, Value, Type, AnnotationSize, SelectorMismatch, Volatile, Hook, NetworkPolicy,
		Immutable, ServiceOutage, UnknownKind, Namespace, UnknownField, Conflict, Invalid, Denied, Server, Kept, Migration,
	}
}

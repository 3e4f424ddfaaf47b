package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemeta/kubemeta/apply/manifest"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply -f FILE",
		Short:   "Apply manifests, after checking and dry-running all of them",
		Example: "  kustomize build . | kubectl meta apply -f - --dry-run --diff",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("unexpected argument %.100q; give each file its own -f, or name a folder", args[0])
			}
			return nil
		},
	}
	flags := addManifestFlags(cmd)
	flags.addWriteFlags(cmd)
	flags.addOutageFlag(cmd)
	options := &flags.options
	cmd.Flags().BoolVar(&options.Diff, "diff", false, "Show what changes, with the values of Secrets masked")
	cmd.Flags().BoolVar(&options.ForceConflicts, "force-conflicts", false, "Take the fields that other managers own")
	cmd.Flags().StringSliceVar(&options.Predecessors, "inherit-from", nil, "Earlier managers of these manifests, such as helm. The first apply removes their fields that the manifests lack")
	cmd.Flags().Bool("server-side", true, "Accepted as in kubectl; every apply is server-side")
	validate := addChoice(cmd, "validate", "", "Refuse unknown fields (strict, the default, or true), or drop them with a warning", "strict", "true", "warn", "ignore", "false")
	cmd.Flags().Lookup("validate").NoOptDefVal = "strict"
	dryRun, output := addDryRun(cmd), addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if serverSide, _ := cmd.Flags().GetBool("server-side"); !serverSide {
			return usagef("every apply is server-side; leave out --server-side=false")
		}
		options.DryRun = dryRun()
		options.DropUnknownFields = validate.value == "warn" || validate.value == "ignore" || validate.value == "false"
		client, objects, err := a.openManifests(flags, output, func(findings manifest.Findings) any {
			unread := manifest.Result{Source: findings[0].Source, Outcome: manifest.Failed, Findings: findings}
			return manifest.Report{DryRun: options.DryRun, Results: []manifest.Result{unread}, Summary: manifest.Summary{Failed: 1}}
		})
		if err != nil {
			return err
		}
		report, err := client.Apply(cmd.Context(), objects)
		if output.structured() {
			return cmp.Or(a.printStructured(output.value, report), beyondFindings(err))
		}
		a.printApplyReport(report)
		return beyondFindings(err)
	}
	return cmd
}

func (a *app) printApplyReport(report *manifest.Report) {
	suffix := ""
	if report.DryRun {
		suffix = " (dry run)"
	}
	for _, r := range report.Results {
		switch {
		case r.Outcome == manifest.Skipped:
			continue
		case r.WaitsFor != nil:
			fmt.Fprintf(a.Out, "%s %s (dry run; not checked by the server, as it needs %s)\n", r.Object, r.Outcome, r.WaitsFor[0])
		default:
			fmt.Fprintf(a.Out, "%s %s%s\n", r.Object, r.Outcome, suffix)
		}
		for _, path := range r.Removed {
			fmt.Fprintf(a.Out, "  removed %s\n", visible(path))
		}
		for line := range strings.Lines(r.Diff) {
			fmt.Fprintln(a.Out, visible(strings.TrimSuffix(line, "\n")))
		}
	}
	printFindings(a.ErrOut, report.Findings())
	fmt.Fprintf(a.Out, "%s%s\n", report.Summary, suffix)
}

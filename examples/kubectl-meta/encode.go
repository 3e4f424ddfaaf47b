package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubemeta/kubemeta/labels"
)

// A translation is a text and its label value.
type translation struct {
	Text      string `json:"text"`
	Value     string `json:"value"`
	Shortened bool   `json:"shortened,omitempty"`
	Error     string `json:"error,omitempty"`
}

func (a *app) encodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "encode [TEXT...]",
		Short:             "Print the label value for each argument, or for each line of standard input",
		Example:           `  kubectl meta encode Thessaloníki "Central Macedonia"`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addOutput(cmd)
	slug := cmd.Flags().Bool("slug", false, "Print a value that is easy to type, but cannot be decoded")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.translate(args, output, func(text string) (translation, string) {
			if len(args) == 0 && (strings.TrimSpace(text) != text || strings.Contains(text, "\r")) {
				a.report("warning", fmt.Sprintf("the line %.60q has a carriage return, or space at an end, which counts as text", text))
			}
			if *slug {
				value := labels.Slug(text)
				return translation{Text: text, Value: value}, value
			}
			value, shortened := labels.Value(text)
			if shortened && !output.structured() {
				a.report("warning", value+` is shortened and cannot be decoded; "kubectl meta label" keeps the text in an annotation`)
			}
			if typed, _ := labels.Typed(text); typed != text {
				a.report("warning", value+` keeps accents that are not in NFC; "kubectl meta label" would store `+labels.Encode(typed))
			}
			return translation{Text: text, Value: value, Shortened: shortened}, value
		})
	}
	return cmd
}

func (a *app) decodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "decode [VALUE...]",
		Short:             "Print the text of each argument, or of each line of standard input",
		Example:           "  kubectl meta decode " + labels.Encode("Central Macedonia"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addOutput(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		terminal := isTerminal(a.Out)
		return a.translate(args, output, func(value string) (translation, string) {
			value = strings.TrimSpace(value)
			text, err := labels.Decode(value)
			t := translation{Text: text, Value: value, Shortened: errors.Is(err, labels.ErrShortened)}
			switch {
			case t.Shortened:
				t.Error = fmt.Sprintf(`%s: %v; "kubectl meta get" shows it`, value, err)
			case err != nil:
				t.Error = err.Error()
			case terminal:
				text = visible(text)
			}
			return t, text
		})
	}
	return cmd
}

// translate prints a line for each input, an empty one if it fails, so that the
// lines of input and output stay paired.
func (a *app) translate(args []string, output *choice, convert func(string) (t translation, line string)) error {
	var failure error
	items := []translation{}
	out := bufio.NewWriter(a.Out)
	err := a.eachInput(args, out, func(input string) {
		t, line := convert(input)
		if t.Error != "" {
			a.report("error", t.Error)
			failure = errReported
		}
		if output.structured() {
			t.Text = labels.Original(t.Text)
			items = append(items, t)
		} else {
			fmt.Fprintln(out, line)
		}
	})
	err = errors.Join(err, out.Flush())
	if err == nil && output.structured() {
		err = a.printStructured(output.value, map[string]any{"items": items})
	}
	if err != nil {
		return err
	}
	return failure
}

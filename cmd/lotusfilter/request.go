package main

import (
	"cmp"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/api"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

// A request holds the options of one query of filter or search. The flags set
// the defaults, and each line of a stream may change its own copy.
type request struct {
	lotusfilter.Query
	named   bool         // whether the table's ids have names
	allowed map[key]bool // what Only holds; nil allows every id
	like    *key
}

const defaultRuleHelp = `

The default rule is --balanced 1. It is --cutoff if the build was given a positive
--epsilon, and otherwise --distinct 1 if --prefer is given.`

// restrictTo intersects the allow-list with keys.
func (r *request) restrictTo(keys []key) {
	keys = slices.DeleteFunc(keys, func(k key) bool { return r.allowed != nil && !r.allowed[k] })
	r.allowed = make(map[key]bool, len(keys))
	for _, k := range keys {
		r.allowed[k] = true
	}
	if ids, names := splitKeys(keys); r.named {
		r.Only = lotusfilter.NewNameSet(names...)
	} else {
		r.Only = lotusfilter.NewIDSet(ids...)
	}
}

func (r *request) addShown(keys []key) {
	ids, names := splitKeys(keys)
	r.Shown, r.ShownNames = slices.Concat(r.Shown, ids), slices.Concat(r.ShownNames, names)
}

func (r *request) setLike(text string) error {
	like, err := parseKey(text, r.named)
	r.like = &like
	return err
}

// requestFlags are the flags that filter and search have in common.
type requestFlags struct {
	defaults                     request
	allow, shown, prefer, groups vecfile.Files
}

func (f *requestFlags) registerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.AddFlagSet(api.DeclareOptions(&f.defaults.Query))
	flags.StringArrayVar(&f.groups.Paths, "groups", nil, "`file` with the columns id,group")
	flags.StringVar(&f.groups.Column, "groups-column", "group", "column of --groups with the group, as `NAME` or with the id's as ID,NAME")
	flags.StringArrayVar(&f.prefer.Paths, "prefer", nil, "`file` with the columns id,priority: among near-duplicates the highest is selected")
	flags.StringVar(&f.prefer.Column, "prefer-column", "priority", "column of --prefer with the priority, as `NAME` or with the id's as ID,NAME")
	flags.StringArrayVar(&f.allow.Paths, "allow", nil, "`file` of the only ids that may be results")
	flags.StringArrayVar(&f.shown.Paths, "shown", nil, "`file` of the ids of earlier pages, which results must differ from")
	flags.StringVar(&f.allow.Column, "allow-column", "", "column of the ids in --allow")
	flags.StringVar(&f.shown.Column, "shown-column", "", "column of the ids in --shown")
	cmd.MarkFlagsMutuallyExclusive(api.RuleOptions...)
	cmd.MarkFlagsRequiredTogether("groups", "per-group")
}

// validateFlags finds usage errors before any file is opened.
func (f *requestFlags) validateFlags(cmd *cobra.Command, stream bool) error {
	r, isSet := &f.defaults, cmd.Flags().Changed
	switch {
	case !isSet("k") && !stream:
		return newUsageError(`required flag "k" not set`)
	case isSet("k") && r.K < 1:
		return newUsageError("--k is %d, expected 1 or more", r.K)
	case isSet("per-group") && r.PerGroup < 1:
		return newUsageError("--per-group is %d, expected 1 or more", r.PerGroup)
	case r.MaxDistance != nil && math.IsNaN(float64(*r.MaxDistance)):
		return newUsageError("--max-distance is not a number")
	}
	return validateRule(r.Rule)
}

func validateRule(rule filter.Rule) error {
	if err := rule.Validate(); err != nil {
		return usageError{err}
	}
	return nil
}

// loadFiles completes f.defaults from the files that the flags name.
func (f *requestFlags) loadFiles(ids idResolver) error {
	r := &f.defaults
	r.named = ids.Info().Named
	shown, shownErr := readKeys(withFlags(f.shown, "shown-column"), ids)
	r.addShown(shown)
	allowed, allowErr := readKeys(withFlags(f.allow, "allow-column"), ids)
	if f.allow.Paths != nil {
		r.restrictTo(allowed)
	}
	var preferErr, groupErr error
	r.Prefer, preferErr = readAttribute(withFlags(f.prefer, "prefer-column"), ids, parsePriority)
	r.Group, groupErr = readAttribute(withFlags(f.groups, "groups-column"), ids, func(group string) (string, error) { return group, nil })
	return cmp.Or(shownErr, allowErr, preferErr, groupErr)
}

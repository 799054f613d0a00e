// Command lotus-opensearch fills in the sketches of an OpenSearch index.
package main

import (
	"context"
	"os"
	"strings"

	client "github.com/opensearch-project/opensearch-go/v4"
	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/internal/remote/command"
	"github.com/lotusfilter/lotusfilter/opensearch"
)

func main() {
	cmd := &cobra.Command{
		Use:   "lotus-opensearch URL[,URL...] INDEX",
		Short: "Fill in the sketches of an OpenSearch index",
		Long: `Fill in the sketches of an OpenSearch index.

The first run adds a field, and prints its mapping before it does.
Any number of workers share the work, and one may be killed at any time.
OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD give the credentials, if any.`,
		Example: "  lotus-opensearch http://localhost:9200 documents --follow 5m",
		Args:    cobra.ExactArgs(2),
	}
	var c opensearch.Config
	cmd.Flags().StringVar(&c.Vector, "vector", "", "the field of vectors (default embedding)")
	cmd.Flags().StringVar(&c.Sketch, "sketch", "", "the field to add (default lotus_sketch)")
	cmd.Flags().StringVar(&c.Space, "space", "", "for a mapping that names no space: l2, cosinesimil or innerproduct (default l2)")
	caCertPath := cmd.Flags().String("ca-cert", "", "a PEM file with the authority that signed the cluster's certificates")

	command.Main(cmd, &c.Unit, func(ctx context.Context, args []string, approve func(string) error) (command.Worker, error) {
		cluster, err := connect(args[0], *caCertPath)
		if err != nil {
			return nil, err
		}
		c.Index = args[1]
		return opensearch.Prepare(ctx, cluster, c, approve)
	})
}

func connect(urls, caCertPath string) (*client.Client, error) {
	config := client.Config{
		Addresses: strings.Split(urls, ","),
		Username:  os.Getenv("OPENSEARCH_USERNAME"),
		Password:  os.Getenv("OPENSEARCH_PASSWORD"),
	}
	if caCertPath != "" {
		certificate, err := os.ReadFile(caCertPath)
		if err != nil {
			return nil, err
		}
		config.CACert = certificate
	}
	return client.NewClient(config)
}

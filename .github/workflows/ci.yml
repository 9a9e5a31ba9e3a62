name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod }
      - uses: actions/setup-node@v5
        with: { node-version: 20 }
      - uses: mamba-org/setup-micromamba@v2
        with: { micromamba-binary-path: "${{ runner.temp }}/bin/micromamba" }
      # As root, for network namespaces.
      - run: |
          sudo git config --system safe.directory "$PWD"
          sudo env "PATH=$RUNNER_TEMP/bin:$PATH" .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod }
      - uses: actions/setup-node@v5
        with: { node-version: 20 }
      - run: brew install git-lfs ripgrep tmux
      # Without CI set, the tests that need Linux skip instead of failing.
      - run: env -u CI make test
      - run: make install && ~/.local/bin/hesperctl version && make uninstall

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [linux, macos]
    runs-on: macos-15
    timeout-minutes: 60
    permissions:
      contents: write
    env:
      SIGN_IDENTITY: ${{ secrets.SIGN_IDENTITY }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod }
      - uses: actions/setup-node@v5
        with: { node-version: 20 }
      - uses: mamba-org/setup-micromamba@v2
        with: { environment-name: zig, create-args: -c conda-forge zig=0.15.2 }
      - name: Load the signing credentials
        if: env.SIGN_IDENTITY != ''
        env:
          CERTIFICATE: ${{ secrets.SIGN_CERTIFICATE }}
          CERTIFICATE_PASSWORD: ${{ secrets.SIGN_CERTIFICATE_PASSWORD }}
          APPLE_ID: ${{ secrets.NOTARY_APPLE_ID }}
          TEAM_ID: ${{ secrets.NOTARY_TEAM_ID }}
          PASSWORD: ${{ secrets.NOTARY_PASSWORD }}
        run: |
          secret=$(uuidgen)
          security create-keychain -p "$secret" release.keychain
          security default-keychain -s release.keychain
          security set-keychain-settings release.keychain
          security unlock-keychain -p "$secret" release.keychain
          base64 -d <<<"$CERTIFICATE" >"$RUNNER_TEMP/certificate.p12"
          security import "$RUNNER_TEMP/certificate.p12" -k release.keychain -P "$CERTIFICATE_PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -s -k "$secret" release.keychain >/dev/null
          if [ -n "$APPLE_ID" ]; then
            xcrun notarytool store-credentials hesper --apple-id "$APPLE_ID" --team-id "$TEAM_ID" --password "$PASSWORD"
            echo NOTARY_PROFILE=hesper >>"$GITHUB_ENV"
          fi
      - run: |
          ln -s "$MAMBA_ROOT_PREFIX/envs/zig/bin/zig" "$RUNNER_TEMP/zig"
          PATH=$PATH:$RUNNER_TEMP make dist VERSION="${GITHUB_REF_NAME#v}" \
            RELEASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*.tar.gz dist/SHA256SUMS dist/hesper.rb
        env:
          GH_TOKEN: ${{ github.token }}

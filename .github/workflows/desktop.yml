name: Desktop Slicer

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  desktop:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Install Slicer's system libraries
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin libsm6
      - name: Download the official release
        run: |
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location --retry 3 -o "$RUNNER_TEMP/slicer.tar.gz" "https://download.slicer.org/download?os=linux&stability=release"
          tar -xzf "$RUNNER_TEMP/slicer.tar.gz" -C "$RUNNER_TEMP/slicer" --strip-components=1
      - name: Run the desktop suite
        run: xvfb-run -a -s "-screen 0 1600x1000x24" python3 Testing/desktop/run.py "$RUNNER_TEMP/slicer/Slicer" --screenshots screenshots
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: screenshots
          path: screenshots

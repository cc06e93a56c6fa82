"""The cache folder: its files, trees and toolchains, their integrity, and pruning."""

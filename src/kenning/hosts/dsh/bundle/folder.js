// What the server is told about a conversation's folder. `kenning/folders.py` reports the same for the command.

import { execFile } from 'node:child_process'
import { realpath, stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** @typedef {{path: string, home: string, top?: string, git_dir?: string, origin?: string, born?: string}} Folder */

/** @type {WeakMap<object, Promise<Folder | null>>} */
const known = new WeakMap()

/**
 * @param {any} session
 * @returns {Promise<Folder | null>} never rejects
 */
export function folderOf(session) {
  if (!known.has(session)) known.set(session, folderAt(session.header.cwd))
  return known.get(session)
}

/**
 * @param {string | undefined} cwd
 * @returns {Promise<Folder | null>}
 */
export async function folderAt(cwd) {
  if (!cwd) return null
  const [path, home] = await Promise.all([real(cwd), real(homedir())])
  const [places, origin] = await Promise.all([
    git(path, 'rev-parse', '--git-common-dir', '--show-cdup'),
    git(path, 'config', '--get', 'remote.origin.url'),
  ])
  const [found, upward = ''] = places.split('\n')
  if (!found) return { path, home }
  const gitDir = await real(resolve(path, found))
  const born = await stat(join(gitDir, 'description'), { bigint: true }).then(
    (file) => `${file.mtimeMs}:${file.ino}`,
    () => '',
  )
  return { path, home, top: resolve(path, upward), git_dir: gitDir, origin: origin.replace(/\/\/[^/]*@/, '//'), born }
}

/**
 * @param {string} path
 * @returns {Promise<string>}
 */
function real(path) {
  return realpath(path).catch(() => resolve(path))
}

/**
 * Git is run from the home folder, because Windows would prefer a `git.exe` that lies in the working directory.
 * @param {string} path
 * @param {...string} words
 * @returns {Promise<string>} empty if it failed
 */
function git(path, ...words) {
  return new Promise((resolve) => {
    const options = { cwd: homedir(), windowsHide: true }
    execFile('git', ['-C', path, ...words], options, (error, output) =>
      resolve(error ? '' : output.replace(/[\r\n]+$/, '')),
    )
  }).catch(() => '')
}

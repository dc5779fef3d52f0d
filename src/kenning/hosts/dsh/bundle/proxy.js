// The browser's way to Kenning, under /kenning/ on DSH's own address. DSH's sign-in guards it, and the key stays here.

import { readFile } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { folderAt } from './folder.js'
import { unavailable } from './server.js'

const PREFIX = '/kenning'
const FORWARDED = /^\/(?:studio|api\/v1\/kenning)\//
const QUEUES = /^\/api\/v1\/kenning\/(?:commit|distil\/(?:retry|imported))$/
const PANEL = /^\/panels\/[a-z]+\.(js|css)$/
const TYPES = { js: 'text/javascript; charset=utf-8', css: 'text/css; charset=utf-8' }
/** Cookies and credentials pass in neither direction. */
const ASKED = ['accept', 'content-length', 'content-type', 'if-modified-since', 'if-none-match']
const ANSWERED = [
  ...['cache-control', 'content-disposition', 'content-length', 'content-security-policy', 'content-type'],
  ...['etag', 'last-modified', 'referrer-policy', 'retry-after'],
]
const ALWAYS = { 'cross-origin-resource-policy': 'same-origin', 'x-content-type-options': 'nosniff' }

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function proxy(ctx, server) {
  /** What the panels need done on this machine. */
  const own = new Map([
    ['/start', () => server.start()],
    ['/folder', (query) => folderAt(query.get('cwd'))],
  ])

  /**
   * @param {import('node:http').IncomingMessage} request
   * @param {import('node:http').ServerResponse} response
   */
  async function serve(request, response) {
    // DSH's own check lets in a script or a frame in a page that another port of this machine serves.
    const rejection = request.headers['sec-fetch-site'] === 'same-site' ? 403 : ctx.connection.requestRejection(request)
    if (rejection === 401) return refuse(response, 401, 'UNAUTHENTICATED', 'Open DSH again from its link.')
    if (rejection) return refuse(response, rejection, 'PERMISSION_DENIED', "Only DSH's own page may reach Kenning.")
    const { pathname, search, searchParams } = new URL(request.url, 'http://dsh')
    const path = pathname.startsWith(`${PREFIX}/`) ? pathname.slice(PREFIX.length) : ''
    const panel = PANEL.exec(path)
    const file = panel && (await readFile(new URL(`.${path}`, import.meta.url)).catch(() => null))
    if (file) return send(response, 200, TYPES[panel[1]], file)
    if (own.has(path) && request.method === 'POST') {
      const result = await own.get(path)(searchParams)
      return send(response, 200, 'application/json', JSON.stringify({ status: 'ok', result }))
    }
    // A gateway before a team's server could take an escaped slash for a real one.
    if (!FORWARDED.test(path) || /%2f|%5c/i.test(path)) {
      return refuse(response, 404, 'NOT_FOUND', "DSH forwards only Studio and Kenning's own routes.")
    }
    const left = new AbortController()
    response.on('close', () => response.writableEnded || left.abort())
    const options = { method: request.method, headers: pick(request.headers, ASKED), signal: left.signal }
    const answer = await server.forward(path + search, options, request)
    if (QUEUES.test(path)) ctx.emit('kenning/queued') // So that the model is lent now, not after its nap.
    response.writeHead(answer.statusCode, { ...pick(answer.headers, ANSWERED), ...ALWAYS })
    await pipeline(answer, response)
  }

  const handler = (request, response) =>
    serve(request, response).catch((error) => {
      if (response.headersSent) return void response.destroy()
      refuse(response, 502, 'UNREACHABLE', unavailable(error))
    })
  ctx.effect(() => ctx.webServer.register({ kind: 'prefix', path: PREFIX, handler }))
}

/**
 * @param {Record<string, any>} headers
 * @param {string[]} names
 * @returns {Record<string, any>}
 */
function pick(headers, names) {
  return Object.fromEntries(names.filter((name) => name in headers).map((name) => [name, headers[name]]))
}

/**
 * In the server's own envelope, so that a page reads both alike.
 * @param {import('node:http').ServerResponse} response
 * @param {number} status
 * @param {string} code
 * @param {string} message
 */
function refuse(response, status, code, message) {
  send(response, status, 'application/json', JSON.stringify({ status: 'error', error: { code, message } }))
}

/**
 * @param {import('node:http').ServerResponse} response
 * @param {number} status
 * @param {string} type
 * @param {string | Buffer} body
 */
function send(response, status, type, body) {
  response.writeHead(status, { 'content-type': type, 'cache-control': 'no-cache', ...ALWAYS }).end(body)
}

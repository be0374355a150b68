// Starts `sqlguard lsp`, and tells it whether the folder is trusted.
const os = require("os");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

// SQL, dbt's YAML, and the languages in which sqlguard finds SQL.
const LANGUAGES = `sql jinja-sql yaml python r rmd quarto go java csharp
  javascript javascriptreact typescript typescriptreact`.split(/\s+/);
const SCRIPTS = "**/*.{sql,ddl,dml,tsql,psql,pgsql,plsql,pls,pks,pkb,pck,prc,fnc,trg,vw,hql,bqsql,sqlx,sql.*}";

let client;
let restarting = Promise.resolve();

function start() {
  const command = vscode.workspace.getConfiguration("sqlguard").get("path");
  client = new LanguageClient(
    "sqlguard",
    "sqlguard",
    // Not in the open folder, where Windows would look for the command first.
    { command, args: ["lsp"], options: { cwd: os.homedir() } },
    {
      documentSelector: [
        ...LANGUAGES.map((language) => ({ scheme: "file", language })),
        { scheme: "file", pattern: SCRIPTS },
        { scheme: "untitled", language: "sql" },
      ],
      initializationOptions: { trusted: vscode.workspace.isTrusted },
      synchronize: { fileEvents: vscode.workspace.createFileSystemWatcher("**/*.{sql,toml,yml,yaml,json}") },
    },
  );
  return client.start();
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

function restart() {
  // The client itself shows why a start has failed.
  restarting = restarting.then(deactivate).then(start).catch(console.error);
  return restarting;
}

function activate(context) {
  context.subscriptions.push(
    vscode.commands.registerCommand("sqlguard.restart", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("sqlguard") && restart()),
  );
  return restart();
}

module.exports = { activate, deactivate };
